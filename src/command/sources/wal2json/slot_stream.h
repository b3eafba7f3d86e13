#pragma once

// The slot, read with the checkpoint's options, pins and tokens.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

std::unique_ptr<ChangeStream> follow_slot(SessionContext& session, XidWatch& xids,
                                          SilenceLimit& patience);

}  // namespace wal2json::command
