#pragma once

// How far a table's copy has got: which of its partitions, and which of their keys, the destination
// still lacks.

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "command/base/text.h"

namespace wal2json::command {

// A row's key. Two of them compare as they do in the server's index.
struct Key {
  std::strong_ordering operator<=>(const Key& other) const { return order <=> other.order; }
  bool operator==(const Key& other) const { return order == other.order; }

  std::vector<std::string> values;  // as text that the server can read
  std::string order;
};

// The columns by which a table is cut into pieces.
struct KeyColumns {
  struct Column {
    std::string json_name;  // as in TableSchema
    std::string order;      // "integer", "time" or "bytes"
    uint64_t position = 0;  // in the table's description, if the format has one

    bool operator==(const Column&) const = default;
  };

  // Nothing if the values do not fit the columns.
  std::optional<Key> key_from(std::vector<std::string> values) const;

  bool empty() const { return columns.empty(); }
  bool operator==(const KeyColumns&) const = default;

  std::string name;  // by which the source can tell whether the table still has them
  std::vector<Column> columns;
};

// An end that is not set is open.
struct KeyRange {
  static KeyRange of_one_row(const Key& key) { return {key, key, true}; }

  bool contains(const Key& key) const;
  bool operator==(const KeyRange&) const = default;

  std::optional<Key> after;
  std::optional<Key> through;
  bool is_one_row = false;  // both ends are its key
};

// What the destination lacks of a plain table, or of one partition.
struct UnreadRows {
  // Nothing if the destination has the row with that key, or would if there were one.
  std::optional<KeyRange> range_with(const Key& key) const;

  // Takes out the start of a range up to `last`, or else all of it.
  void note_piece(const KeyRange& range, const std::optional<Key>& last);

  // Cuts the ranges after each of these keys.
  void split(const std::vector<Key>& keys);

  bool empty() const { return ranges.empty() && rows.empty(); }
  bool operator==(const UnreadRows&) const = default;

  KeyColumns columns;                        // empty until the first piece, and if it cannot be cut
  std::vector<KeyRange> ranges{KeyRange{}};  // ascending
  std::set<Key> rows;                        // single ones, outside the ranges

  // It is a partition that is copied alone.
  bool has_own_markers = false;

  bool is_begun = false;
  bool is_torn = false;  // the destination has only the start of a piece, which cannot be resumed
  uint64_t rows_copied = 0;

  // While it is torn: a record that names the partition and its range, if that can be discarded.
  std::string range_record;
};

struct CopyProgress {
  enum class Scope : uint8_t {
    kNone,        // nothing has been written. Any partition is unread, whether or not it is listed
    kWhole,       // consumers have been told that a copy of the whole table has started
    kPartitions,  // only some partitions are being copied, and the others are live
  };

  bool operator==(const CopyProgress&) const = default;

  Scope scope = Scope::kNone;
  bool has_gap = false;              // the table's changes are left to its copy
  std::map<Oid, UnreadRows> unread;  // by the table that holds the rows
};

}  // namespace wal2json::command
