#pragma once

// Decides a table's identity, once: both what its rows carry, and what the consumer is told of it.
//
// A key is sent whole or not at all, and only if it tells a row from every other that goes under
// the same name. Anything less would let the consumer change the wrong rows.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/server/dependencies.h"
#include "wal2json/format/formats.h"

namespace wal2json {

struct TableIdentity {
  RowIdentity of_rows;  // in the plan's arena

  // As in Table, and in the current memory context.
  ReplicaIdentity declared = ReplicaIdentity::kNothing;
  std::span<const ColumnIndex> key;
  std::span<const ColumnIndex> primary_key;
  RowKey row_key;
};

// The tables of one partition tree that have a part in it.
struct IdentitySources {
  Relation own;                   // its rows are sent, and its replica identity shaped the WAL
  Relation described;             // its columns and keys are shown: `own`, or an ancestor
  std::span<const Oid> ancestry;  // from `own` up to `described`, at least
};

// The plan's columns must be chosen already.
TableIdentity decide_identity(const Plan& plan, const IdentitySources& tables,
                              const FormatTraits& traits, Arena& arena, Dependencies& dependencies);

}  // namespace wal2json
