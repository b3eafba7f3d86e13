#pragma once

// Whether the server has the past that the destination was filled from. It has another after a
// restore, or a failover to a standby that lagged, even once its WAL has grown as long again.

#include "command/model/checkpoint.h"
#include "command/pg/slots.h"

namespace wal2json::command {

// A transaction that is partly held has its commit at the position itself.
inline Lsn end_of_what_is_held(const Checkpoint& checkpoint) {
  return checkpoint.position + (checkpoint.partly_held.empty() ? 0 : 1);
}

// A position up to which the two pasts may be the same, and after which they are not known to be.
// It is at least the destination's own if that can go on. `server` is what IDENTIFY_SYSTEM gave.
Lsn end_of_shared_history(Connection& sql, Connection& replication, const Result& server,
                          const Slot& slot, const Checkpoint& checkpoint);

// Whether the server was made by pg_upgrade from the very cluster that the checkpoint is of, and
// the destination has all that was written before the slot's position there.
bool is_upgrade_of(const Checkpoint& checkpoint, Connection& sql, const Slot& slot);

// Keeps Evidence::next_xid, which is_upgrade_of needs, up to date while the slot is read.
class XidWatch {
 public:
  XidWatch(Connection& sql, Checkpoint& checkpoint, bool is_checkpoint_kept);

  // For a moment that the stream is to get to.
  void expect(const Moment& moment) { expected_ = moment; }

  // Asks the server for such a moment, once a second at most. It never throws.
  void ask_if_due();

  // Updates the checkpoint if its position has got to the moment.
  void settle();

 private:
  Connection& sql_;
  Checkpoint& checkpoint_;
  bool is_of_use_;
  std::optional<Moment> expected_;
  Lsn asked_at_position_ = 0;
  Clock::time_point asked_at_;
};

}  // namespace wal2json::command
