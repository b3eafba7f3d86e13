#pragma once

// The source that reads our own plugin: a slot for the changes, and its extension for the copies.

#include "command/sources/common/slot_source.h"

namespace wal2json::command {

std::unique_ptr<Source> open_wal2json_source(SourceSettings settings, Connection sql);

}  // namespace wal2json::command
