#pragma once

// Keeps the destination's tables in step with the options. The state has the options that it was
// made under. When they change, the plugin is asked what the old and the new ones make of each
// table, so it does not matter which option has changed, or where it was set.

#include <optional>

#include "reader/server/plugin.h"
#include "reader/stream/writer.h"

namespace wal2json::reader {

// The command line's options, with the server's defaults as they are now.
PluginOptions options_of_today(const Settings& settings, Connection& sql);

// Those that the destination was filled under, where that is known.
std::optional<PluginOptions> earlier_options(const Entries& stored, const Settings& settings,
                                             const PluginOptions& today);

// Adds the state's pins, as each call of the plugin needs them.
PluginOptions with_pins(const PluginOptions& options, const Ledger& ledger);

// Puts today's options in the state. Each table that they send differently becomes stale, and each
// that they no longer select is to go.
void adopt_options(const Settings& settings, Connection& sql,
                   const std::optional<Extension>& extension, Writer& writer);

}  // namespace wal2json::reader
