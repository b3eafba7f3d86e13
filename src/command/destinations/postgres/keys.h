#pragma once

// A table's primary key in the target, and the index by which its rows are found.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// The clause of CREATE TABLE.
std::string primary_key_of(const TableSchema& schema);

// The constraint's name as "conname", and its table as "owner". For a partition the first row is
// that of the ancestor which it has the key from.
Result primary_key_in_target(Target& target, const Relation& relation);

// Updates and deletes need an index. This gives one to a table that is the command's to shape.
void ensure_index_on_key(Context& context, Oid oid, const Relation& relation);
void drop_index_on_key(Context& context, Oid table);

}  // namespace wal2json::command::postgres
