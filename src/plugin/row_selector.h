#pragma once

#include "plugin/server.h"

#include "plugin/plan.h"
#include "plugin/tuple.h"
#include "wal2json/format/events.h"
#include "wal2json/options/options.h"

namespace wal2json {

// Decides whether a row change is sent, as what, and with which cells. No format has a say.
class RowSelector {
 public:
  explicit RowSelector(const Options& options) : options_(options) {}

  // `change` has the action that is in the WAL, which a row filter may alter. Its rows last until
  // the next call.
  bool select(const Plan& plan, TupleDesc descriptor, HeapTuple old_tuple, HeapTuple new_tuple,
              Change& change);

 private:
  bool apply_row_filter(const Plan& plan, Change& change);
  void select_identity(const Plan& plan, Change& change);
  void select_new_row(const Plan& plan, Change& change);
  void select_changed(const Plan& plan, TupleDesc descriptor, Change& change);

  const Options& options_;
  Tuple old_;
  Tuple new_;
  std::array<Cell, MaxHeapAttributeNumber> old_cells_;
  std::array<Cell, MaxHeapAttributeNumber> new_cells_;
  std::array<ColumnIndex, MaxHeapAttributeNumber> unchanged_;
  std::array<ColumnIndex, MaxHeapAttributeNumber> changed_;
};

}  // namespace wal2json
