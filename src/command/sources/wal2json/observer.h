#pragma once

// Reads tables, and a temporary copy of the slot, beside the process that follows the slot itself.

#include "command/sources/wal2json/source.h"

namespace wal2json::command {

std::unique_ptr<Observer> open_observer(const SourceSettings& settings, Connection sql,
                                        const Checkpoint& checkpoint);

}  // namespace wal2json::command
