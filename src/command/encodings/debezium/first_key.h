#pragma once

// A key's bytes decide its partition, and DDL can change them while the key stays the same value: a
// wider type has another schema, and a decimal of another scale another payload. The row's later
// events could then overtake its earlier ones. So a key is placed as the topic's first one with the
// same column names was, even if the table has had other keys in between.

#include "command/encodings/debezium/rows.h"
#include "command/encodings/debezium/topics.h"

namespace wal2json::command::debezium {

// Writes a row's key as the first key would have had it. Two keys never come out alike.
class FirstKeyWriter {
 public:
  // Gives nothing if the table's keys are placed by their own bytes. It adds a new key to the
  // topic.
  static std::optional<FirstKeyWriter> of(Topic& topic, const TableSchema& schema,
                                          const std::string& opening, Style style);

  const std::string& opening() const { return opening_; }
  std::string payload_of(Row row) const;

 private:
  FirstKeyWriter(const FirstKey& first, const TableSchema& schema, Style style);

  static TableSchema with_key_of(const FirstKey& first, TableSchema schema,
                                 std::vector<size_t>& decimals);

  std::string opening_;
  std::vector<size_t> decimals_;  // the columns whose values lose the zeros at their ends
  Columns columns_;
};

}  // namespace wal2json::command::debezium
