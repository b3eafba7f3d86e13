#pragma once

// Before PostgreSQL 18, pgoutput does not send generated columns, and no schema tells of them. The
// target computes them, by the expressions in the source's catalog.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// Drops, renames and retypes them as the source has done, in the table or in the ancestor that they
// come from. They would otherwise be in the way of the source's later changes.
void retire_unsent_columns(Context& context, Oid oid);

// The same, and it adds those that are missing, which rewrites the table. Gives the cause if one of
// them cannot be there.
std::optional<std::string> follow_unsent_columns(Context& context, Oid oid,
                                                 const UnsentColumns& unsent);

// For a table whose rows are all about to be written. A new expression shows only by that.
void follow_unsent_expressions(Context& context, Oid oid);

// For a column that is to be dropped or retyped throughout the table's family. Those that the
// source still has come back with the next upkeep.
void drop_unsent_columns_made_from(Context& context, const Relation& owner,
                                   const std::string& column);

// A partition can have no column that its parent lacks. It gets the parent's instead.
void drop_unsent_columns_beyond(Context& context, const Relation& parent, Oid child);

}  // namespace wal2json::command::postgres
