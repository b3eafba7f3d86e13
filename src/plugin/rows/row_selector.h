#pragma once

// Decides whether a row is sent, as which action, and with which cells. All filtering ends here: a
// format writes whatever it is given.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/rows/row_trimmer.h"
#include "plugin/server/tuple.h"
#include "wal2json/format/events.h"
#include "wal2json/format/formats.h"
#include "wal2json/options/options.h"

namespace wal2json {

class RowSelector {
 public:
  RowSelector(const Options& options, const FormatTraits& traits)
      : options_(options), traits_(traits) {
    if (RowTrimmer::is_needed(options)) trimmer_.emplace(options);
  }

  // `change` has the action that is in the WAL, which a row filter may alter. Its rows last until
  // the next call.
  bool select(const Plan& plan, TupleDesc descriptor, HeapTuple old_tuple, HeapTuple new_tuple,
              Change& change);

  // True once after a change that the consumer cannot apply, whether or not it was selected: one
  // that names no row, or an insert that lacks a value.
  bool take_incomplete() {
    if (!is_incomplete_) [[likely]] {
      return false;
    }
    is_incomplete_ = false;
    return true;
  }

 private:
  bool apply_row_filter(const Plan& plan, Change& change);
  void select_identity(const Plan& plan, Change& change);
  bool admits_without_identity(const Plan& plan, Action action) const;
  void select_new_row(const Plan& plan, Change& change);
  bool is_same(Datum left, Datum right, const FormData_pg_attribute* attribute) const;
  void select_changed(const Plan& plan, TupleDesc descriptor, Change& change);

  const Options& options_;
  const FormatTraits& traits_;
  std::optional<RowTrimmer> trimmer_;
  bool is_incomplete_ = false;
  Tuple old_;
  Tuple new_;
  std::array<Cell, MaxHeapAttributeNumber> old_cells_;
  std::array<Cell, MaxHeapAttributeNumber> new_cells_;
  std::array<ColumnIndex, MaxHeapAttributeNumber> unchanged_;
  std::array<ColumnIndex, MaxHeapAttributeNumber> changed_;
};

}  // namespace wal2json
