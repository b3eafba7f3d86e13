#pragma once

// The slot, read with the checkpoint's options, pins and tokens.

#include "command/sources/wal2json/history.h"
#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// A server that is working through a huge transaction looks the same as one that has fallen silent.
// So each time that it does so at one position, it is given longer.
struct SilenceLimit {
  Lsn position = 0;
  int factor = 1;
};

std::unique_ptr<ChangeStream> follow_slot(SessionContext& session, XidWatch& xids,
                                          SilenceLimit& patience);

}  // namespace wal2json::command
