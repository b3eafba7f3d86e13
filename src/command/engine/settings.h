#pragma once

// What the user asks of the engine, whatever the source and the destination are.

#include <optional>

#include "command/model/copies.h"

namespace wal2json::command {

struct EngineSettings {
  bool takes_snapshots = false;
  CopySettings copies;
  bool until_now = false;
  std::optional<Lsn> until;
  bool reconnects = true;
};

}  // namespace wal2json::command
