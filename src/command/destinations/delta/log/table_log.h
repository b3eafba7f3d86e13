#pragma once

// The folder _delta_log of one table. Other engines may write to it too, as to compact the table.

#include <optional>

#include "command/destinations/delta/log/actions.h"
#include "command/store/store.h"

namespace wal2json::command::delta {

class TableLog {
 public:
  TableLog(Store& store, std::string folder) : store_(store), folder_(std::move(folder)) {}

  // Each function that reads throws an error of the kind kTable if the log is damaged. This one
  // gives the latest version that is not past `most`.
  TableVersion read(int64_t most = INT64_MAX, Actions* removals = nullptr) const;

  // Nothing if there is no such commit.
  std::optional<Actions> actions_of(int64_t version) const;
  bool has(int64_t version) const;

  // Applies the commits that follow. Gives whether they have left the rows and columns as they
  // were.
  bool catch_up(TableVersion& table) const;

  // Gives false if another commit has that version.
  bool append(int64_t version, const Actions& actions) const;

  // Gives the version that has those actions, which were meant to be `version`. It may be called
  // again after a crash. Where another engine has come first, its work is undone, unless it has
  // deleted files that are needed for that.
  std::optional<int64_t> publish(int64_t version, const Actions& actions) const;

  void write_checkpoint(int64_t version) const;

  // Deletes what only the versions that were replaced before that time need. `kept` is a version
  // that must stay.
  void vacuum(WallTime before, int64_t kept) const;

  // The table is gone after it. Its latest version must be empty.
  void remove_all(int64_t latest) const;

 private:
  bool has_checkpoint(int64_t version) const;
  std::string log_folder() const { return folder_ + "_delta_log/"; }
  std::vector<StoredObject> recent_objects(int64_t most) const;
  Error damage() const;

  Store& store_;
  const std::string folder_;
};

// Whether the folder has all those files, and their vectors.
bool has_files(Store& store, const std::string& folder, const Files& files);

}  // namespace wal2json::command::delta
