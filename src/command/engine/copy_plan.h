#pragma once

// Which copies the list of the selected tables calls for.

#include "command/engine/writer.h"

namespace wal2json::command {

struct PlannedCopy {
  std::map<Oid, SelectedTable> leaves;  // as they were listed

  // It starts when the stream has got here, or else its pieces would wait for the whole backlog.
  Lsn ready_at = 0;

  // For locks and writers without limit. Otherwise it is set aside until they are gone.
  bool may_wait = true;

  uint64_t estimated_rows = 0;
  std::set<Oid> split_leaves;  // those that have been shared out among the jobs
};

using CopyPlan = std::map<Oid, PlannedCopy>;  // by the table that the rows are sent as

// Lists the tables, and starts to track those that are new. Each one whose copy is due and that
// `is_wanted` is set aside or added to the plan. Gives those, in the order in which to copy them.
std::vector<Oid> plan_copies(const Pipeline& pipeline, CopyPlan& plan,
                             const std::function<bool(Oid)>& is_wanted);

}  // namespace wal2json::command
