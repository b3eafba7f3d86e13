#pragma once

// Decides whether a row is sent, as which action, and with which cells. All filtering ends here: a
// format writes whatever it is given.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/server/tuple.h"
#include "wal2json/format/cell_picker.h"
#include "wal2json/format/formats.h"
#include "wal2json/options/options.h"

namespace wal2json {

class RowSelector {
 public:
  RowSelector(const Options& options, const FormatTraits& traits)
      : options_(options), traits_(traits), picker_(options) {}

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
  bool admits_without_identity(const Plan& plan, Action action) const;
  bool is_same(Datum left, Datum right, const FormData_pg_attribute* attribute) const;
  bool trim(const Plan& plan, Change& change);

  const Options& options_;
  const FormatTraits& traits_;
  bool is_incomplete_ = false;
  Tuple old_;
  Tuple new_;
  CellPicker<Plan, Tuple> picker_;
};

// The uncompressed size of a value of variable length, without its header.
inline size_t size_of_value(Datum value) {
  return toast_raw_datum_size(value) - VARHDRSZ;
}

}  // namespace wal2json
