#pragma once

// Gives the target the enums, domains, composites and ranges that the source's columns have.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// A composite that seems to have lost its last fields may only be described as it was a moment ago,
// so it loses them only `when_sure`.
void follow_types(Context& context, const TableSchema& schema, bool when_sure);

// For columns as the source has them today. A type that the stream has must keep in step with that.
void follow_unstreamed_types(Context& context, const std::vector<Column>& columns);

// As SQL in the target.
std::string name_of_type(const Context& context, const DataType& type);

// If one of the command's types has that name, it gets another.
void make_way_among_types(Context& context, const TableName& name);

// For each old label its place among the new ones, which are no fewer. Labels keep their order, and
// where they can their names.
std::vector<size_t> places_of_labels(const std::vector<std::string>& old_labels,
                                     const std::vector<std::string>& labels);

}  // namespace wal2json::command::postgres
