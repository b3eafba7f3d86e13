#pragma once

// The plugin's three formats, as the engine needs to handle them.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

std::unique_ptr<Records> make_records(SessionContext& session);

}  // namespace wal2json::command
