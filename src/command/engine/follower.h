#pragma once

// Reads the slot into the destination, and acknowledges only what has been committed there.
//
// Most destinations can be committed only between the source's transactions. So a transaction is
// held in memory until its end has come, and is then written at once. One that is too large for
// that is written as it comes, and the destination is committed just before it. If the connection
// is lost in its middle, recovery then discards that transaction alone.

#include <optional>
#include <vector>

#include "command/engine/backfill.h"
#include "command/engine/deferred_inserts.h"

namespace wal2json::command {

class Follower {
 public:
  enum class Outcome : uint8_t { kReachedEnd, kStopped, kReload };

  Follower(const Pipeline& pipeline, Writer& writer, Backfill& backfill, ChangeStream& stream,
           std::optional<Lsn> until);
  ~Follower() { backfill_.end_jobs(); }
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;

  // Commits what it can before it returns, and before it throws an error of the source's.
  Outcome run();

 private:
  void take(Batch& batch);
  void take_changes(Batch& batch);
  void note_lag(const Batch& first);
  void start_large_transaction();
  std::optional<Lsn> commit_lsn() const;
  void allow_parts();
  void write_held();
  void look_for_requests();
  void commit_if_due();
  void commit(bool is_last);
  void acknowledge();

  bool is_between_transactions() const { return !is_large_ && held_.empty(); }
  bool may_commit() const { return !is_large_ || destination_.abilities.commits_in_parts; }
  bool may_end();
  bool must_leave();
  Outcome leave();

  Checkpoint& checkpoint_;
  Destination& destination_;
  Tracker& tracker_;
  Metrics& metrics_;
  Writer& writer_;
  Backfill& backfill_;
  ChangeStream& stream_;
  const TakeChange join_;
  const TakeChange admit_;
  const TakeChange write_;
  const std::optional<Lsn> until_;

  DeferredInserts deferred_inserts_;
  std::vector<Batch> held_;
  size_t held_bytes_ = 0;
  bool is_large_ = false;
  bool is_past_end_ = false;
  bool is_caught_up_ = false;
  bool is_urgent_ = false;
  Clock::time_point last_look_ = Clock::now();
  Metrics::Time latest_commit_time_;
};

}  // namespace wal2json::command
