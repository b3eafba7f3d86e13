#pragma once

// A look ahead at what the slot still has. Copies and lists of tables show today's catalog, which
// the stream has yet to get to.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// By table, the end position of the last transaction in which this happens to it.
struct Backlog {
  std::map<Oid, Lsn> named;       // it is created, renamed, or enters the selection
  std::map<Oid, Lsn> reselected;  // other rows or columns of it are selected than before
};

// Those of the options that choose tables, rows and columns.
PluginOptions choice_of_tables(const PluginOptions& options);

// From the checkpoint's position up to `end`. The plugin also reports the pins that it finds.
Backlog read_backlog(SessionContext& session, const PluginOptions& options, Lsn end);

}  // namespace wal2json::command
