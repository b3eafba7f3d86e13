#pragma once

// The plugin's three formats, as the engine needs to handle them.

#include "command/sources/common/slot_context.h"
#include "command/sources/common/unchanged_values.h"

namespace wal2json::command {

std::unique_ptr<Records> make_records(SlotContext& session, ReadRow read_row);

}  // namespace wal2json::command
