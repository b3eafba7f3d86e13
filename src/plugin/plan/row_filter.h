#pragma once

// The WHERE clauses of a table's publications, ready to run on its tuples. An error in one names
// the table, and never quotes a value that the consumer is not sent.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/server/memory.h"
#include "plugin/server/tuple.h"
#include "wal2json/action.h"
#include "wal2json/format/events.h"

extern "C" {
#include "executor/executor.h"
}

namespace wal2json {

// A condition for each of insert, update and delete, or null where every row passes.
using RowConditions = std::array<Node*, 3>;

class RowFilter {
 public:
  // The conditions name the columns of `published`: the plan's table, or one of its ancestors.
  RowFilter(const RowConditions& conditions, Relation published, const Plan& plan,
            ContextArena& arena);

  // Values that are unchanged in `row` are taken from `old`.
  bool admits(Action action, const Tuple& row, const Tuple& old) const;

 private:
  struct Input {
    int slot_index;
    size_t source;
  };

  Bitmapset* compile(const RowConditions& conditions, Relation published, MemoryContext memory);
  bool run_without_quoting_values(ExprState* program) const;

  std::array<ExprState*, std::tuple_size_v<RowConditions>> programs_{};
  std::span<Input> inputs_;
  ExprContext* context_;
  TableName sent_name_;
  bool reads_withheld_ = false;
};

}  // namespace wal2json
