#pragma once

// Which plugin a pipeline reads: that of its slot, or else the user's choice, or else ours if the
// server has it.

#include "command/app/settings.h"

namespace wal2json::command {

// Gives "wal2json" or "pgoutput". Throws if that would be the original wal2json, or is not there.
std::string choose_plugin(Connection& sql, const Settings& settings);

}  // namespace wal2json::command
