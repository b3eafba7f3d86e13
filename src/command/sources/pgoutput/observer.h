#pragma once

// What `verify` needs of the source that reads pgoutput.

#include "command/sources/common/slot_source.h"

namespace wal2json::command::pgoutput {

std::unique_ptr<Observer> open_published_observer(const SourceSettings& settings, Connection sql,
                                                  const Checkpoint& checkpoint);

}  // namespace wal2json::command::pgoutput
