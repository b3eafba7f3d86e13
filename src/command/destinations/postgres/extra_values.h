#pragma once

// A target's table may have columns of its own, whose values no change in the source may destroy.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// SQL that holds for a row t with a value in such a column.
std::string has_extra_value(const TargetTable& table, const Relation& relation);

// For rows that are about to be replaced, and cannot be told from their successors. Copies those of
// them that have such a value and meet the condition to a new table, and says so.
void save_extra_values(Context& context, Oid table, const std::string& condition = "true");

}  // namespace wal2json::command::postgres
