#pragma once

// No schema tells of collations, so a change of one alone shows only in the source's catalog.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

struct FollowedCollations {
  bool has_changes = false;  // which may have dropped views that --whole-schema has brought
  std::vector<std::string> failures;
};

// In the tables that the command has made, or in all with --whole-schema, where the target has the
// collation. Call it before adding a generated column, whose inputs cannot be altered afterwards.
FollowedCollations follow_collations(Context& context,
                                     const std::optional<TableName>& only = std::nullopt);

// Of the columns that both have.
std::vector<ObjectDifference> compare_collations(Connection& source, Connection& target);

}  // namespace wal2json::command::postgres
