#pragma once

// Finds the default partitions that a new partition takes its range from: the one beside it, and
// those beside its ancestors.
//
// A consumer that copies a tree by partition needs each row to belong to one partition all along.
// If one of the two was copied before the split and the other after it, the range is in both copies
// or in neither, and no choice of the changes to leave out can make them fit.

#include "plugin/server/server.h"

#include "plugin/server/workarounds/commit_views.h"

namespace wal2json {

struct DefaultSplit {
  // The leaves under the new partition, and those under the default partitions. A partitioned table
  // that has no partitions yet counts as a leaf.
  std::span<const Oid> new_leaves;
  std::span<const Oid> default_leaves;
};

// Empty unless the transaction has made `table` a partition. It is in the current memory context.
DefaultSplit find_default_split(Oid table, const CommitViews& commit);

}  // namespace wal2json
