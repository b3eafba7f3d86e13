#pragma once

// Finds the object that an invalidation of a system cache is about.
//
// Fault: such a message names a row only by the hash of its key, so the WAL seems not to say which
// type, label or schema a transaction changed. But the hash of one OID is MurmurHash's finalizer,
// each step of which can be undone.
// Majors: all.
// Test: test_a_change_to_what_a_table_is_made_of_describes_it_again.
//
// Invariant: a result is checked against the server's own function.

#include "plugin/server/server.h"

namespace wal2json {

// Takes a cache whose only key is an OID.
inline Oid oid_with_hash(int cache, uint32 hash) {
  uint32 oid = hash ^ hash >> 16;
  oid *= 0x7ed1b41dU;  // the inverse of 0xc2b2ae35
  oid ^= oid >> 13 ^ oid >> 26;
  oid *= 0xa5cb9243U;  // the inverse of 0x85ebca6b
  oid ^= oid >> 16;
  if (GetSysCacheHashValue1(cache, ObjectIdGetDatum(oid)) != hash) {
    elog(ERROR, "system cache %d has an unknown hash function", cache);
  }
  return oid;
}

}  // namespace wal2json
