#pragma once

// Finds what would stop a stream or a copy, before a slot is made or anything is written.

#include "command/sources/common/server_checks.h"
#include "command/sources/wal2json/plugin.h"

namespace wal2json::command {

// The selected tables that the role could not copy. This waits for no lock.
std::vector<UnreadableTable> find_unreadable_tables(Connection& sql, const Extension& extension,
                                                    const PluginOptions& options);

}  // namespace wal2json::command
