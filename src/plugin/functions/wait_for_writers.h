#pragma once

// Waits for the transactions that have written to some tables.
//
// A commit is in the WAL, and so in the stream, before other connections see it: long before, if it
// waits for a synchronous standby. It keeps its locks until it is visible. So once this wait is
// over, a snapshot sees every change to those tables that had been committed when it began.

#include "plugin/server/server.h"

namespace wal2json {

// The caller must hold no lock on the tables, or a writer that goes on to TRUNCATE would deadlock.
// Each wait is announced in a notice, and obeys lock_timeout.
void wait_for_writers(std::span<const Oid> tables);

}  // namespace wal2json
