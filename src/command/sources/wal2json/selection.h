#pragma once

// Keeps the destination's tables in step with the options. The checkpoint has the options that it
// was made under. When they change, the plugin is asked what the old and the new ones make of each
// table, so it does not matter which option has changed, or where it was set.

#include <optional>

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

// Those that the destination was filled under, where that is known.
std::optional<PluginOptions> earlier_options(const Checkpoint& checkpoint, const Entries& stored,
                                             const SourceSettings& settings,
                                             const PluginOptions& today);

// Puts today's options in the checkpoint. Each table that they send differently is outdated, and
// each that they no longer select is also given a position at which it is gone.
void adopt_options(SessionContext& session, TableNews& news);

}  // namespace wal2json::command
