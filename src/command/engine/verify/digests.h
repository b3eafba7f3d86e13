#pragma once

// Compares two sets of rows that come in any order, in flat memory. A row belongs to a bucket by
// its key, and each bucket has a sum of its rows' digests. Only the rows of buckets whose sums
// differ are then worth keeping.

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "command/model/inspection.h"

namespace wal2json::command::verify {

// The values of a row's key, as in a TextRow.
using KeyValues = std::vector<std::optional<std::string>>;

// The columns that tell a row from the others: the key's, or else all.
std::vector<size_t> identifying_columns(const TableSchema& schema);

uint64_t digest_of(TextRow row, const std::vector<size_t>& columns);

// By their keys' digests, the rows that are changed between the two moments that are compared. Each
// has the columns that those changes leave alone, or nothing if the row comes or goes.
using ChangingRows = std::unordered_map<uint64_t, std::optional<std::vector<size_t>>>;

struct Differences {
  bool empty() const { return missing.empty() && extra.empty() && different.empty(); }

  std::vector<KeyValues> missing;
  std::vector<KeyValues> extra;
  std::vector<KeyValues> different;
};

// One side's rows.
class Digests {
 public:
  // It keeps the keys of the rows that are in the `examined` buckets. A row has the schema's
  // columns and then the unsent ones, which the schema only counts.
  Digests(const TableSchema& schema, const ChangingRows& changing, std::set<size_t> examined);

  void add(TextRow row);
  uint64_t rows() const { return rows_; }

  std::vector<size_t> buckets_unlike(const Digests& other) const;

  // Of the examined buckets, with this side as the source. The keys are sorted.
  Differences differences_from(const Digests& copy) const;

 private:
  struct KeptRow {
    KeyValues key;
    uint64_t count = 0;
    uint64_t sum = 0;
  };

  const std::vector<size_t> key_;
  std::vector<size_t> other_columns_;
  const ChangingRows& changing_;
  const std::set<size_t> examined_;

  uint64_t rows_ = 0;
  std::vector<uint64_t> sums_;
  std::map<uint64_t, KeptRow> kept_;
};

inline constexpr size_t kBuckets = size_t{1} << 16;

}  // namespace wal2json::command::verify
