#pragma once

// Looks at the WAL's own bytes, for the questions that no view of the server's answers.

#include "reader/server/slots.h"

namespace wal2json::reader {

// A stretch of the WAL. Each record has a checksum and each commit a time, so a server with another
// past has other bytes there.
struct WalSample {
  Lsn start = 0;
  Lsn end = 0;
  uint64_t digest = 0;

  bool operator==(const WalSample&) const = default;
};

// Of the latest WAL, but none of it before `earliest`.
WalSample sample_wal(const Connection& sql, Lsn earliest);

// The WAL must reach to the sample's end.
bool matches_wal(const Connection& sql, const WalSample& sample);

// Whether the slot has stood still since the WAL was begun anew, as pg_upgrade does just before it
// makes the slots: no transaction has written anything between that and the slot's position.
bool is_at_start_of_wal(Connection& sql, const Slot& slot);

}  // namespace wal2json::reader
