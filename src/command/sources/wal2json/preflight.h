#pragma once

// Finds what would stop a stream or a copy, before a slot is made or anything is written.

#include "command/sources/wal2json/plugin.h"

namespace wal2json::command {

struct UnreadableTable {
  Oid oid;
  std::string label;
  Error error;
};

// The selected tables that the role could not copy. This waits for no lock.
std::vector<UnreadableTable> find_unreadable_tables(Connection& sql, const Extension& extension,
                                                    const PluginOptions& options);

// Each of these has `tell` print its findings. Those that can find errors count them.
using Tell = decltype(report);

// Whether the role could copy each selected table.
int check_right_to_copy(Connection& sql, const Extension& extension, const PluginOptions& options,
                        Tell tell);

// Whether a replication connection can be made.
int check_replication(const Connection& sql, Tell tell);

// Whether a failover could leave a destination ahead of the promoted standby.
void check_failover(Connection& sql, Tell tell);

}  // namespace wal2json::command
