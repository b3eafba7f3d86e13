#pragma once

// Finds the entries of a list of columns that do less than they seem to, in today's catalog. Only
// tables whose changes are decoded count, so a view that took over a table's name does not hide
// the mistake.

#include "plugin/server/server.h"

#include "wal2json/filter/filters.h"

namespace wal2json {

struct EntryMatch {
  bool matches = false;

  // A table that is sent with the first column which the entry matches, and that the user may well
  // have meant too: one that a materialized view reads.
  Oid uncovered_relative = InvalidOid;
};

// Gives one result for each entry of one of the lists in `filters`, in the current memory context.
std::span<const EntryMatch> match_entries(const Filters& filters, const PatternSet& list);

}  // namespace wal2json
