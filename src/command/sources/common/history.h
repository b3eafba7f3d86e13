#pragma once

// Whether the server has the past that the destination was filled from. It has another after a
// restore, or a failover to a standby that lagged, even once its WAL has grown as long again.

#include "command/model/checkpoint.h"
#include "command/pg/slots.h"

namespace wal2json::command {

// A transaction that is stored in part has its commit at the position itself.
inline Lsn end_of_what_is_stored(const Checkpoint& checkpoint) {
  return checkpoint.position + (checkpoint.partly_stored.empty() ? 0 : 1);
}

// Decodes the slot up to a position, and consumes nothing. Runs `query`, in which `commits` has the
// `lsn`, `end_lsn` and `timestamp` of each, and whether it `is_local`.
using PeekCommits = std::function<Result(Lsn end, std::string_view query)>;

// The position at which the server's past parts from the destination's, or kNever if no difference
// shows. One that is before end_of_what_is_stored() is a gap. `server` is what IDENTIFY_SYSTEM
// gave.
Lsn end_of_shared_history(const PeekCommits& peek, Connection& replication, const Result& server,
                          const Slot& slot, const Checkpoint& checkpoint);

// Whether the server was made by pg_upgrade from the very cluster that the checkpoint is of, and
// the destination has all that was written before the slot's position there.
bool is_upgrade_of(const Checkpoint& checkpoint, Connection& sql, const Slot& slot);

// Keeps ServerHistory::next_xid, which is_upgrade_of needs, up to date while the slot is read.
class XidWatch {
 public:
  XidWatch(Connection& sql, Checkpoint& checkpoint, bool is_checkpoint_kept);

  // Gives the server's present position, which the stream is then to get to.
  Lsn expect_now() { return expected_.emplace(flushed_moment(sql_)).position; }

  // Asks the server for such a moment, once a second at most. It never throws.
  void ask_if_due();

  // Updates the checkpoint if its position has got to the moment.
  void settle();

 private:
  Connection& sql_;
  Checkpoint& checkpoint_;
  bool is_needed_;
  std::optional<Moment> expected_;
  Lsn asked_at_position_ = 0;
  Clock::time_point asked_at_;
};

}  // namespace wal2json::command
