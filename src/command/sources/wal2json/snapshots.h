#pragma once

// Copies of tables, in which each piece is one call of wal2json_snapshot.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// `patience` is how many times the usual silence to allow the server. It grows when that runs out.
std::unique_ptr<CopyStream> take_snapshots(SessionContext& session, const CopySettings& settings,
                                           std::function<void()> wake, int& patience);

}  // namespace wal2json::command
