#pragma once

// Reads one of the target's tables for `verify`.

#include "command/destinations/postgres/target.h"
#include "command/model/inspection.h"

namespace wal2json::command::postgres {

// The view holds the target's transaction until it ends.
std::unique_ptr<TableView> view_table(Target& target, Oid table);

}  // namespace wal2json::command::postgres
