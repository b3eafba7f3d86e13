#pragma once

// Copies of tables, in which each piece is one call of wal2json_snapshot.

#include "command/sources/common/unchanged_values.h"
#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// `patience` is as for JobCopies.
std::unique_ptr<CopyStream> take_snapshots(SessionContext& session, const CopySettings& settings,
                                           std::function<void()> wake, int& patience);

// As ReadRow.
std::optional<RowReading> read_one_row(SessionContext& session, const RowRequest& request);

}  // namespace wal2json::command
