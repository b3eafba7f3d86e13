#pragma once

// Decides what a snapshot of a table is made of: the partitions that it reads, what its markers
// call it, and the tables that its token covers. The token covers no rows that are not copied.

#include "plugin/server/server.h"

#include "plugin/functions/preview.h"
#include "wal2json/format/snapshot_records.h"

namespace wal2json {

struct SnapshotPart {
  Relation relation;  // partitioned only if it has no partitions to describe it
  const Plan* plan;
};

// It is allocated in the current memory context.
struct SnapshotScope {
  std::span<const SnapshotPart> parts;
  SnapshotSubject subject;

  // As in SnapshotToken.
  std::span<const Oid> tables;
  std::span<const Oid> partitions;
  bool is_branch = false;
};

// `relations` are a table and then its partitions, all locked. Raises an error if the options
// select none of them, or if the user may not read them.
SnapshotScope decide_scope(std::span<const Relation> relations, Preview& preview);

}  // namespace wal2json
