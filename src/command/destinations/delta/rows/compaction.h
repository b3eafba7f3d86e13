#pragma once

// Which of a table's files to merge.

#include <cstdint>
#include <vector>

namespace wal2json::command::delta {

// NULLs have no text, yet a writer keeps a little of each column of each row group in memory.
inline constexpr uint64_t kMostCellsInFile = 16'000'000;

struct FileSummary {
  uint32_t id = 0;
  uint64_t size = 0;
  uint64_t rows = 0;  // with the deleted ones
  uint64_t deleted = 0;
  uint64_t vector_bytes = 0;  // of all the vectors that this process has written for it
};

// Those that are to become one file next, or none. `file_size` is as in the settings.
std::vector<uint32_t> files_to_merge(std::vector<FileSummary> files, uint64_t file_size,
                                     size_t columns);

}  // namespace wal2json::command::delta
