#pragma once

// Walks today's relations, and never waits for one: whoever holds its lock may be a commit that
// waits for the caller, as its synchronous standby.

#include "plugin/server/server.h"

extern "C" {
#include "storage/lmgr.h"
}

namespace wal2json {

// Calls `visit` with each that still exists. One that is locked is seen as it was last committed.
template <typename Visit>
void for_each_relation(std::span<const Oid> relations, Visit visit) {
  for (const Oid oid : relations) {
    CHECK_FOR_INTERRUPTS();
    const bool is_locked = ConditionalLockRelationOid(oid, AccessShareLock);
    if (Relation relation = RelationIdGetRelation(oid)) {
      visit(relation);
      RelationClose(relation);
    }
    if (is_locked) UnlockRelationOid(oid, AccessShareLock);
  }
}

}  // namespace wal2json
