#pragma once

// Whether the server has the past that the destination was filled from. It has another after a
// restore, or a failover to a standby that lagged, even once its WAL has grown as long again.

#include "reader/server/slots.h"
#include "reader/stream/writer.h"

namespace wal2json::reader {

// A position up to which the two pasts may be the same, and after which they are not known to be.
// It is at least the destination's own if that can go on. `server` is what IDENTIFY_SYSTEM gave.
Lsn end_of_shared_history(Connection& sql, Connection& replication, const Result& server,
                          const Slot& slot, const State& state);

// Whether the server was made by pg_upgrade from the very cluster that the state is of, and the
// destination has all that was written before the slot's position there.
bool is_upgrade_of(const State& state, Connection& sql, const Slot& slot);

// Keeps Evidence::next_xid, which is_upgrade_of needs, up to date while the slot is read.
class XidWatch {
 public:
  XidWatch(Connection& sql, Writer& writer);

  // For a moment that the stream is to get to.
  void expect(const Moment& moment) { expected_ = moment; }

  // Asks the server once a second at most, and never throws.
  void update();

 private:
  Connection& sql_;
  Writer& writer_;
  bool is_of_use_;
  std::optional<Moment> expected_;
  Lsn asked_at_position_ = 0;
  Clock::time_point asked_at_;
};

}  // namespace wal2json::reader
