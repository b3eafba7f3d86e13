#pragma once

// Digests of parts of the catalog. Each differs whenever anything that a plan can take from that
// part does, and is defined for an object that is gone too.

#include "plugin/server/server.h"

#include "plugin/server/digest.h"

namespace wal2json {

uint64 fingerprint_of_schema_name(Oid schema);
uint64 fingerprint_of_search_path(Oid);

// Covers a table's name, columns, defaults, constraints, indexes and parent, but not its
// partitions.
uint64 fingerprint_of_table(Oid table);
uint64 fingerprint_of_table_in(Oid table, Snapshot snapshot);

// Adds what tells one version of a catalog row from another.
void add_version(Digest& digest, HeapTuple row);

// Of all that decides whether a table is published. Takes the table and then its ancestors.
uint64 fingerprint_of_publishing(std::span<const Oid> ancestry, Snapshot snapshot);

}  // namespace wal2json
