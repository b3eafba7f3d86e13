#pragma once

// Follows ALTER COLUMN ... SET EXPRESSION, of which no schema tells.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

// For a table whose rows are all about to be written. A new expression shows only by that.
void follow_computations(Context& context, Oid oid);

}  // namespace wal2json::command::postgres
