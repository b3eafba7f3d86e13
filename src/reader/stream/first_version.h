#pragma once

// Carries on from a state of version 1, which holds digests in place of the options themselves.

#include <optional>
#include <set>
#include <vector>

#include "reader/server/plugin.h"
#include "reader/stream/settings.h"

namespace wal2json::reader {

// The options that the state was made under, if the command line and the defaults are the same.
// They have today's presets, since a new preset is no reason to copy a table.
std::optional<PluginOptions> options_of_first_version(const Entries& stored,
                                                      const Settings& settings,
                                                      const std::string& defaults);

// Those of today's tables whose digests show that they are sent as before.
std::set<Oid> unchanged_since_first_version(const Entries& stored, const Settings& settings,
                                            const std::vector<SelectedTable>& tables);

}  // namespace wal2json::reader
