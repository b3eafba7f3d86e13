#pragma once

// What a topic's consumers hold under one key, and the events that make that right. It does no I/O.
//
// There are two kinds of consumer. One, like the JDBC sink, keeps each key's latest row. The other,
// like Flink, adds each `after` and takes back each `before`, and so counts a row twice if it is
// inserted twice. A holding has enough to serve both.

#include <optional>
#include <string>
#include <vector>

namespace wal2json::command::debezium {

struct HeldRow {
  std::string text;         // as `after` had it
  uint32_t fields = 0;      // which schema the row had
  uint32_t key_schema = 0;  // likewise for its key
  std::string key;          // that key's payload
  int64_t offset = 0;
  int64_t count = 1;
};

// One event. Without either row it is a tombstone, and without just `after` a delete.
struct Step {
  const HeldRow* key;
  const HeldRow* before = nullptr;
  const HeldRow* after = nullptr;
};

class Holding {
 public:
  static Holding read(std::string_view bytes);
  std::string bytes() const;  // empty if nothing is held

  // A row that is not held, as one of which only the key was known, stands for the latest.
  void take_back(std::string_view before);
  void add(HeldRow after);
  void take_tombstone(const HeldRow& key);

  // For a table with no key, where a holding is all the rows that are equal. They are counted apart
  // if one is before `end` and the other is not.
  void add_equal(HeldRow row, int64_t end);
  void remove_equal(std::optional<int64_t> only_before);
  int64_t count_before(int64_t end) const;

  bool empty() const { return rows_.empty() && keys_.empty(); }

  // Null if the key's last event was a delete.
  const HeldRow* latest() const { return is_live_ ? &rows_.back() : nullptr; }
  const std::vector<HeldRow>& rows() const { return rows_; }

  // Whether all consumers have just that row, under that form of its key.
  bool is_only(const HeldRow& row) const;

  // The events that leave every consumer with that row and no other, or with none. A step points
  // into this holding or at `wanted`.
  std::vector<Step> steps_to(const HeldRow* wanted) const;

 private:
  void drop_cancelled_rows();

  std::vector<HeldRow> rows_;  // the newest last
  std::vector<HeldRow> keys_;  // the forms of the key that have no tombstone, without their rows
  bool is_live_ = false;
};

// It is equal for two rows that differ only by fields that are null, as after ADD COLUMN.
uint64_t digest_of_row(std::string_view row);

// The row with each placeholder replaced by the value in the earlier one.
std::string with_values_of(std::string_view earlier, std::string_view row);

// The row with each large string or array replaced by a short one.
std::string without_large_values(std::string_view row);

}  // namespace wal2json::command::debezium
