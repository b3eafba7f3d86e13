#pragma once

// Finds the entries of a list of columns that match nothing in today's catalog. Only tables whose
// changes are decoded count, so a view that took over a table's name does not hide the mistake.

#include "plugin/server/server.h"

#include "wal2json/filter/name_patterns.h"

namespace wal2json {

// Says for each entry whether it matches a column. The result is in the current memory context.
std::span<const bool> entries_with_columns(const PatternSet& columns,
                                           CharacterLength character_length);

}  // namespace wal2json
