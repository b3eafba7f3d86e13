#pragma once

// Limits a snapshot to what its caller could read with SELECT.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"

namespace wal2json {

// Raises an error unless the user may read every row of `leaf`, as far as `plan` looks into it. As
// in SQL, a privilege on a partitioned table reaches the rows of its partitions.
void require_select(Relation leaf, const Plan& plan);

// Raises an error if policies would hide rows from the user: a copy without them would be wrong.
void refuse_row_security(Oid table);

// Raises an error unless the user has REPLICATION: anyone else could hash guesses.
void require_right_to_hash();

}  // namespace wal2json
