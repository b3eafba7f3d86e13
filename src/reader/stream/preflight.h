#pragma once

// Finds what would stop a stream or a copy, before a slot is made or anything is written.

#include "reader/server/plugin.h"
#include "reader/stream/state.h"

namespace wal2json::reader {

// Each of these has `tell` print its findings. Those that can find errors count them.
using Tell = decltype(report);

// Whether the role could copy each selected table that the ledger does not hold.
int check_right_to_copy(Connection& sql, const Extension& extension, const PluginOptions& options,
                        const Ledger& ledger, Tell tell);

// Whether a replication connection can be made.
int check_replication(const Connection& sql, Tell tell);

// Whether a failover could leave a destination ahead of the promoted standby.
void check_failover(Connection& sql, Tell tell);

}  // namespace wal2json::reader
