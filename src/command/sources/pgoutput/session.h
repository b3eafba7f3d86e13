#pragma once

// A session of the source that reads pgoutput.

#include "command/sources/common/slot_source.h"

namespace wal2json::command::pgoutput {

std::unique_ptr<Session> open_published_session(const SourceSettings& settings,
                                                SourceMemory& memory, Connections connections,
                                                Checkpoint& checkpoint);

}  // namespace wal2json::command::pgoutput
