#pragma once

// Copies of tables, each of which is one call of wal2json_snapshot.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// `patience` is how many times the usual silence to allow the server. It grows when that runs out.
std::unique_ptr<CopyStream> take_snapshots(SessionContext& session, std::vector<CopyTask> tasks,
                                           size_t jobs, int& patience);

}  // namespace wal2json::command
