#pragma once

// Finds the destination's tables by the names that a user has typed.

#include <set>

#include "command/model/checkpoint.h"
#include "command/pg/connection.h"

namespace wal2json::command {

// Throws if one of them is not in the checkpoint.
std::set<Oid> tables_typed(Connection& sql, const Checkpoint& checkpoint,
                           const std::vector<std::string>& names);

}  // namespace wal2json::command
