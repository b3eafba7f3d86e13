#pragma once

// Carries on from a checkpoint of version 1, which holds digests in place of the options
// themselves.

#include <optional>
#include <set>
#include <vector>

#include "command/sources/wal2json/source.h"

namespace wal2json::command {

// The options that the checkpoint was made under, if the command line and the defaults are the
// same. They have today's presets, since a new preset is no reason to copy a table.
std::optional<PluginOptions> options_of_first_version(const Entries& stored,
                                                      const SourceSettings& settings,
                                                      const std::string& defaults);

// Those of today's tables whose digests show that they are sent as before.
std::set<Oid> unchanged_since_first_version(const Entries& stored, const SourceSettings& settings,
                                            const std::vector<SelectedTable>& tables);

}  // namespace wal2json::command
