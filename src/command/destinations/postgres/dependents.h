#pragma once

// Drops what --whole-schema has brought, where that is in the way. The end of the next run with
// --until brings back whatever the source still has. What users have made in the target stays.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// Takes a statement that can end in CASCADE.
void drop_with_dependents(Context& context, const std::string& drop);

// All that would keep the server from changing that column's type.
void drop_dependents_of(Context& context, const Relation& table, const std::string& column);

// Those that the source no longer has.
void drop_retired_objects(Context& context);

// The source's rows need not meet a check that is NOT VALID.
void drop_unvalidated_checks(Context& context, const Relation& table);

}  // namespace wal2json::command::postgres
