#pragma once

// Copies in pieces, each of which is one COPY of a range of keys.
//
// A piece is read by the facts of the latest look. It counts only if those are still the catalog's
// once it has had its lock, and are what the stream's consumers know by then.

#include "command/sources/common/unchanged_values.h"
#include "command/sources/pgoutput/context.h"

namespace wal2json::command::pgoutput {

// `patience` is as for JobCopies.
std::unique_ptr<CopyStream> copy_in_pieces(Context& context, const CopySettings& settings,
                                           std::function<void()> wake, int& patience);

std::optional<RowReading> copy_one_row(Context& context, const RowRequest& request);

}  // namespace wal2json::command::pgoutput
