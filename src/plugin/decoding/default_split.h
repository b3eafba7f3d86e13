#pragma once

// A new partition takes its range from any default partition beside it or beside an ancestor.
//
// A consumer that copies a tree by partition needs each row to belong to one partition all along.
// If one of the two was copied before the split and the other after it, the range is in both copies
// or in neither, and no choice of the changes to leave out can make them fit.

#include "plugin/server/server.h"

#include "plugin/server/workarounds/commit_views.h"

namespace wal2json {

struct DefaultSplit {
  // Each has the tables at the ends of the branches: leaves, and those that have no partitions yet.
  std::span<const Oid> new_leaves;
  std::span<const Oid> default_leaves;
};

// Empty unless the transaction has made `table` a partition. It is in the current memory context.
DefaultSplit find_default_split(Oid table, const CommitViews& commit);

}  // namespace wal2json
