#pragma once

// A directory's checkpoint. state.json has all its entries, and state.journal has a line for each
// later commit, with only the entries that it changed. The journal is folded into state.json when
// it has grown as large, so a commit costs the same however many tables there are.

#include <memory>
#include <optional>
#include <string>

#include "command/model/checkpoint.h"
#include "command/store/files.h"

namespace wal2json::command {

struct StoredState {
  Entries entries;
  uint64_t size = 0;                 // of state.json
  uint64_t journal_size = 0;         // up to the end of its last line that counts
  std::optional<uint64_t> checksum;  // of that line, or else of state.json
};

// Takes the texts of the two files. Gives nothing if they are damaged.
std::optional<StoredState> parse_state(std::string_view state,
                                       std::optional<std::string_view> journal);

// Reads those files, and gives nothing if they are damaged. It may be called while another process
// commits.
std::optional<StoredState> read_state_in(const std::string& folder);

class StateFiles {
 public:
  // The files take their group's access from `model`. Both folders must outlive this.
  StateFiles(const File& folder, const File& model, StoredState state);

  const Entries& entries() const { return state_.entries; }
  void commit(const Entries& changes);

  // Writes the files again if they were deleted, unless the last commit has failed.
  void restore_if_deleted();

 private:
  void append(const Entries& changes);
  void fold();

  const File& folder_;
  const File& model_;
  StoredState state_;
  File journal_;
  bool is_committed_ = true;  // as `state_` has it
};

}  // namespace wal2json::command
