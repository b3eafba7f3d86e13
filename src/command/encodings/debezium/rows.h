#pragma once

// A table's schema, compiled into what writes its rows and keys.
//
// A field keeps its type from one event to the next, since consumers fail otherwise. So a value
// that the type cannot hold, such as NaN in a decimal, is sent inexactly, and the caller is told.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "command/encodings/debezium/types.h"
#include "command/model/change.h"

namespace wal2json::command::debezium {

using FieldSchemas = std::map<size_t, std::string>;  // by column

// The values of one row that did not fit their fields.
struct Exceptions {
  // For a key, which must never be altered, and a NULL in a field that is not optional.
  FieldSchemas schemas;

  std::vector<size_t> inexact;
};

class Columns {
 public:
  Columns(const TableSchema& table, Style style);

  void put_row(std::string& out, const Row& row, Exceptions& exceptions) const;

  bool has_key_in(const Row& row) const;
  bool has_null_in_key(const Row& row) const;
  bool keys_differ(const Row& left, const Row& right) const;
  void put_key(std::string& out, const Row& row, Exceptions& exceptions) const;

  static bool has_unchanged_value(const Row& row);

  // Whether consumers could not tell what an unchanged value was. They know only Debezium's own
  // placeholders, and only under the same key.
  bool needs_unchanged_values(const Row& old_row, const Row& new_row) const;

  // It is another whenever equal values would be written differently.
  uint64_t digest_of_field(size_t index) const { return fields_[index].digest; }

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
    Placeholder placeholder;
    uint64_t digest = 0;
    bool keeps_type = false;
  };

  static Field compile(const Column& column, Style style);

  void put_struct(std::string& out, std::span<const size_t> indexes, const Row& row,
                  Exceptions& exceptions) const;
  static std::optional<Schema> put_value(std::string& out, const Field& field, Cell cell);
  static void put_inexact_value(std::string& out, const Field& field, std::string_view value);
  Schema schema_of(std::span<const size_t> indexes, const FieldSchemas& overrides) const;

  std::vector<Field> fields_;
  std::vector<size_t> all_;
  std::vector<size_t> key_;
};

}  // namespace wal2json::command::debezium
