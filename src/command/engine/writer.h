#pragma once

// The one way into the destination. Each change that passes also brings the checkpoint up to date,
// so the two never disagree when they are committed. A writer lasts as long as a session.

#include "command/engine/metrics.h"
#include "command/engine/tracker.h"

namespace wal2json::command {

// What the engine's parts share during one session.
struct Pipeline {
  const EngineSettings& settings;
  Checkpoint& checkpoint;
  Session& session;
  Destination& destination;
  Tracker& tracker;
  Metrics& metrics;
};

class Writer {
 public:
  // The pipeline's checkpoint must still be the committed one.
  explicit Writer(const Pipeline& pipeline);

  // Hands on a change of the stream's, unless the destination has it already.
  void admit(const Change& change, const TakeChange& take);

  void write(const Change& change);

  // Between transactions. Gives whether it had anything to do.
  bool let_destination_work();

  // All that was committed before the position has been written.
  void advance(Lsn position);

  // Has the next transaction's changes counted, so that it can be committed in parts. Those that
  // the destination already holds are skipped.
  void start_in_parts(Lsn commit_lsn);

  // Has the destination finish what it has put off, which may show that a table needs a copy.
  void settle();

  void commit(bool is_last = false);
  Lsn committed_position() const { return committed_.position; }

  // When the source has nothing more for now, a commit is due sooner.
  bool is_commit_due(bool is_caught_up) const;
  bool has_uncommitted() const { return has_changes_ || tracker_.has_uncommitted(); }

 private:
  void write_completed(Change update);
  bool is_already_stored(const Change& change);

  Checkpoint& checkpoint_;
  Session& session_;
  Destination& destination_;
  Tracker& tracker_;
  Metrics& metrics_;

  Checkpoint committed_;
  bool has_changes_ = false;
  bool is_awaited_ = false;  // not all of those are a copy's
  Clock::time_point last_commit_;
  Clock::time_point last_trim_ = Clock::now();

  bool is_in_parts_ = false;
  std::map<std::string, uint64_t, std::less<>> seen_;  // as Checkpoint::partly_stored
};

}  // namespace wal2json::command
