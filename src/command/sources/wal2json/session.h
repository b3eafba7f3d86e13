#pragma once

// One session with a server that has our plugin.

#include "command/sources/wal2json/slot_stream.h"

namespace wal2json::command {

// Throws if the settings need the extension and the database lacks it.
std::optional<Extension> find_extension(const SourceSettings& settings, Connection& sql);

std::unique_ptr<Session> open_session(const SourceSettings& settings, SourceMemory& memory,
                                      Connections connections, Checkpoint& checkpoint,
                                      const Entries& stored);

}  // namespace wal2json::command
