#pragma once

// A table's schema, compiled into what writes its rows and keys.
//
// Each event has its own schema. So a value that its column's type cannot hold, such as NaN in a
// decimal or an array of two dimensions, is not lost: that event gives the column another type.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "command/encodings/debezium/types.h"
#include "command/model/change.h"

namespace wal2json::command::debezium {

// The schemas of the fields whose values did not fit, by column.
using FieldSchemas = std::map<size_t, std::string>;

class Columns {
 public:
  Columns(const TableSchema& table, Style style);

  void put_row(std::string& out, const Row& row, FieldSchemas& overrides) const;

  bool has_key_in(const Row& row) const;
  bool keys_differ(const Row& left, const Row& right) const;
  void put_key(std::string& out, const Row& row, FieldSchemas& overrides) const;

  Schema row_schema(const FieldSchemas& overrides) const { return schema_of(all_, overrides); }
  Schema key_schema(const FieldSchemas& overrides) const { return schema_of(key_, overrides); }

 private:
  // What stands for a column in an event.
  struct Field {
    std::string name;   // as Column::json_name
    std::string label;  // ,"name":
    Type type;
    bool is_optional;
    std::string schema;
    std::string made_up;  // its value in a deleted row of which only the key is known
    std::optional<std::string> placeholder;
  };

  static Field compile(const Column& column, Style style);

  void put_struct(std::string& out, std::span<const size_t> indexes, const Row& row,
                  FieldSchemas& overrides) const;
  static std::optional<Schema> put_value(std::string& out, const Field& field, Cell cell);
  Schema schema_of(std::span<const size_t> indexes, const FieldSchemas& overrides) const;

  std::vector<Field> fields_;
  std::vector<size_t> all_;
  std::vector<size_t> key_;
};

}  // namespace wal2json::command::debezium
