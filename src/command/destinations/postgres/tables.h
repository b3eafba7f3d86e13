#pragma once

// Creates, adopts, renames and drops the target's tables. It destroys no row that it did not write.
// Each function throws an Error of the kind kTable, or the target's own, if it cannot be done.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// Gives the source's table one in the target, with that name and those columns. With `is_for_copy`
// it makes one anew that the user has dropped.
void follow_table(Context& context, const Table& table, bool is_for_copy);

// Throws if the table has rows that a copy may not replace.
void refuse_foreign_rows(Context& context, Oid oid, const Relation& relation);

void drop_table(Context& context, Oid oid);

// For a table that is no longer selected.
void leave_table(Context& context, Oid oid);

// Takes them as Relation::alone() gives them.
void empty_tables(Target& target, const std::vector<std::string>& tables);

}  // namespace wal2json::command::postgres
