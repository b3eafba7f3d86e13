#include "command/destinations/delta/rows/compaction.h"

#include <algorithm>

namespace wal2json::command::delta {
namespace {

// Parquet's bytes are a fraction of the text's, by which files are cut.
constexpr uint64_t kSmallShareOfFileSize = 16;
constexpr uint64_t kLargestTinyFile = uint64_t{1} << 20;
constexpr size_t kFewestMerged = 5;

constexpr uint64_t kWorstDeletedShare = 4;
constexpr uint64_t kFewestDeleted = 1000;
constexpr uint64_t kMostVectorBytesPerByte = 4;

// Each commit that deletes a row writes its file's whole vector again, and all those are kept.
bool is_worth_rewriting(const FileSummary& file) {
  return file.deleted >= kFewestDeleted &&
         (file.deleted * kWorstDeletedShare >= file.rows ||
          file.vector_bytes >= kMostVectorBytesPerByte * file.size);
}

}  // namespace

// A file is merged only with at least as much again, so a row is rewritten a logarithmic number of
// times.
std::vector<uint32_t> files_to_merge(std::vector<FileSummary> files, uint64_t file_size,
                                     size_t columns) {
  const auto worn = std::ranges::find_if(files, is_worth_rewriting);
  if (worn != files.end()) return {worn->id};
  const uint64_t small = std::max(file_size / kSmallShareOfFileSize, kLargestTinyFile);
  const auto is_large = [&](uint64_t size, uint64_t rows) {
    return size >= small || rows * columns >= kMostCellsInFile / kSmallShareOfFileSize;
  };
  std::erase_if(files, [&](const FileSummary& file) { return is_large(file.size, file.rows); });
  const auto live_rows = [](const FileSummary& file) { return file.rows - file.deleted; };
  std::ranges::sort(files, {}, live_rows);
  std::vector<uint32_t> merged;
  uint64_t rows = 0;
  uint64_t size = 0;
  for (const FileSummary& file : files) {
    const bool is_far_larger = merged.size() > 1 && live_rows(file) > rows;
    if (merged.size() >= kFewestMerged && (is_far_larger || is_large(size, rows))) break;
    if (is_far_larger) {
      merged.clear();
      rows = size = 0;
    }
    merged.push_back(file.id);
    rows += live_rows(file);
    size += file.size;
  }
  if (merged.size() < kFewestMerged) return {};
  std::ranges::sort(merged);
  return merged;
}

}  // namespace wal2json::command::delta
