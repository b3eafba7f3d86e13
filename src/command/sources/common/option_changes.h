#pragma once

// What a change of options means for all of a destination's tables at once.

#include "command/model/checkpoint.h"

namespace wal2json::command {

// Why a table is outdated.
inline constexpr const char* kSentDifferently = "the options send it differently than before";
inline constexpr const char* kNoLongerSelected = "the options no longer select it";

// Whether the same changes are sent of any table, and their values are written in the same way.
bool treat_rows_alike(const Options& one, const Options& other);

// Throws if the rest of a transaction that is stored in part would not fit its start.
void adopt_choice_of_changes(Checkpoint& checkpoint, const PluginOptions& today);

}  // namespace wal2json::command
