#pragma once

// Follows what has become of a table's columns and its primary key. It goes by the difference
// between two of the source's schemas, so whatever else the target's table has is left alone.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// The part of CREATE TABLE between the parentheses, without the defaults.
std::string table_definition(Context& context, const TableSchema& schema, bool computes_columns);

// A default that the target cannot have is left out with a warning, as no row depends on it.
void set_default(Context& context, const TableName& table, const Column& column);

// Takes the table from the schema in its record to this one.
void follow_columns(Context& context, const TableSchema& schema);

// Adds the constraints that had to wait for the rows.
void tighten(Context& context, Oid oid);

}  // namespace wal2json::command::postgres
