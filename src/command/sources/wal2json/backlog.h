#pragma once

// A look ahead at what the slot still has. Lists of tables show today's catalog, which
// the stream has yet to get to.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// Those of the options that choose tables, rows and columns.
PluginOptions choice_of_tables(const PluginOptions& options);

// The tables of which other rows or columns are selected than before, from the checkpoint's
// position up to `end`. The plugin also reports the pins that it finds.
std::set<Oid> reselected_in_backlog(SessionContext& session, const PluginOptions& options, Lsn end);

}  // namespace wal2json::command
