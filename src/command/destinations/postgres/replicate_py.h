#pragma once

// Takes over a target that examples/replicate.py of release 3.0.0 has filled.

#include "command/destinations/postgres/source_catalog.h"
#include "command/destinations/postgres/target.h"

namespace wal2json::command::postgres {

// The entries that say what its state does, or none if the target has no such state.
Entries entries_from_replicate(Target& target, SourceCatalog& source);

// For the transaction that stores those. Throws if the program is still running.
void retire_replicate(Target& target);

}  // namespace wal2json::command::postgres
