#pragma once

// Which copies a list of the selected tables calls for.

#include "command/engine/writer.h"

namespace wal2json::command {

struct CopyPlan {
  std::vector<CopyTask> tasks;
  std::map<Oid, size_t> tasks_left;  // for each table whose copy is due; there may be none

  std::map<Oid, Oid> sent_as;  // of each table that holds rows for a task

  // New tables that were probably created while the stream was not being read.
  std::set<Oid> created;

  WallTime next_due = WallTime::max();  // of the tables that must wait
};

// It starts to track the tables that are new.
CopyPlan plan_copies(const Pipeline& pipeline, const std::vector<SelectedTable>& tables);

}  // namespace wal2json::command
