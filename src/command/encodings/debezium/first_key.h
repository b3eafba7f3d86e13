#pragma once

// A key's bytes decide its partition, and DDL can change them while the key stays the same value: a
// wider type has another schema, and a decimal of another scale another payload. The row's later
// events could then overtake its earlier ones. So keys are placed as the topic's first key was.

#include "command/encodings/debezium/rows.h"
#include "command/encodings/debezium/topics.h"

namespace wal2json::command::debezium {

FirstKey key_of_table(const TableSchema& schema, std::string opening);

// Otherwise it is another key altogether.
bool has_same_names(const FirstKey& left, const FirstKey& right);

// Writes a row's key as the first key would have had it. Two keys never come out alike.
class FirstKeyWriter {
 public:
  FirstKeyWriter(const FirstKey& first, const TableSchema& schema, Style style);

  std::string payload_of(Row row) const;

 private:
  static TableSchema with_types_of(const FirstKey& first, TableSchema schema,
                                   std::vector<size_t>& decimals);

  std::vector<size_t> decimals_;  // the columns whose values lose the zeros at their ends
  Columns columns_;
};

}  // namespace wal2json::command::debezium
