#pragma once

// The options only-changes and max-value-size, which take cells out of a row that is to be sent.
// Neither takes out a column of a key, and neither decompresses or fetches a value.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "wal2json/options/options.h"

namespace wal2json {

class RowTrimmer {
 public:
  explicit RowTrimmer(const Options& options) : options_(options) {}

  static bool is_needed(const Options& options) {
    return options.only_changes || options.max_value_size > 0;
  }

  // Says whether there is anything left to send. Its new lists are in the current memory context.
  bool trim(const Plan& plan, Change& change);

 private:
  static void keep_only_changes(const Plan& plan, Change& change);
  std::span<const Omitted> omit_large_values(const Plan& plan, Row& row) const;

  const Options& options_;
  Omissions omissions_;
};

// The uncompressed size of a value of variable length, without its header.
inline size_t size_of_value(Datum value) {
  return toast_raw_datum_size(value) - VARHDRSZ;
}

}  // namespace wal2json
