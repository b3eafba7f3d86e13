#pragma once

// Digests of parts of the catalog. Each differs whenever anything that a plan can take from that
// part does, and is defined for an object that is gone too.

#include "plugin/server/server.h"

namespace wal2json {

uint64 fingerprint_of_schema_name(Oid schema);
uint64 fingerprint_of_search_path(Oid);

// Covers a table's name, columns, defaults, constraints, indexes and parent, but not its
// partitions.
uint64 fingerprint_of_table(Oid table);

}  // namespace wal2json
