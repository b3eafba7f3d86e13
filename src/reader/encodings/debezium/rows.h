#pragma once

// A table's description, compiled into what writes its rows and keys.
//
// Each event has its own schema. So a value that its column's type cannot hold, such as NaN in a
// decimal or an array of two dimensions, is not lost: that event gives the column another type.

#include <map>
#include <span>
#include <string>
#include <vector>

#include "reader/encodings/debezium/types.h"
#include "reader/records/records.h"

namespace wal2json::reader::debezium {

// A row of format 3, as slices of its record.
struct Row {
  enum class Kind : uint8_t { kNone, kKey, kWhole };

  struct Cell {
    std::string_view value;      // empty if it was not sent
    bool is_exact_text = false;  // of json
  };

  Kind kind = Kind::kNone;
  std::vector<Cell> cells;  // for each of the table's columns
};

// The schemas of the fields whose values did not fit, by column.
using Misfits = std::map<size_t, std::string>;

class Columns {
 public:
  Columns(const Table& table, Style style);

  void read(const Record& record, Row& old_row, Row& new_row) const;

  void put_row(std::string& out, const Row& row, Misfits& misfits) const;

  bool has_key_in(const Row& row) const;
  bool keys_differ(const Row& left, const Row& right) const;
  void put_key(std::string& out, const Row& row, Misfits& misfits) const;

  Schema row_schema(const Misfits& misfits) const { return schema_of(all_, misfits); }
  Schema key_schema(const Misfits& misfits) const { return schema_of(key_, misfits); }

 private:
  struct Column {
    std::string name;   // as in format 3, but without its quotes
    std::string label;  // ,"name":
    Type type;
    bool is_optional;
    std::string field;    // its schema
    std::string made_up;  // its value in a deleted row of which only the key is known
    std::optional<std::string> placeholder;
  };

  static Column compile(std::string_view described, Style style);
  void read_row(std::string_view text, Row::Kind kind, Row& row) const;
  void read_exact_texts(std::string_view texts, Row& row) const;
  size_t index_of(std::string_view name, size_t guess) const;

  void put_struct(std::string& out, std::span<const size_t> indexes, const Row& row,
                  Misfits& misfits) const;
  static std::optional<Schema> put_value(std::string& out, const Column& column, Row::Cell cell);
  Schema schema_of(std::span<const size_t> indexes, const Misfits& misfits) const;

  std::vector<Column> columns_;
  std::vector<size_t> all_;
  std::vector<size_t> key_;
  bool has_json_ = false;
};

}  // namespace wal2json::reader::debezium
