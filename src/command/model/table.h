#pragma once

// A table as a source describes it: its name, its columns with their types, and its key.

#include <any>
#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "command/base/text.h"

namespace wal2json::command {

struct DataType {
  enum class Kind : uint8_t { kBase, kEnum, kDomain, kArray, kRange, kMultirange, kComposite };

  Kind kind = Kind::kBase;
  Oid oid = 0;
  std::string name;                 // as in SQL, with its modifier: numeric(12,2)
  std::vector<std::string> labels;  // an enum's values, or the names of a composite's fields
  std::vector<DataType> parts;      // the types of those fields, or the one that this is made from
  char delimiter =
      ',';  // between its values in an array; of other types than box it is not described
};

inline const DataType& without_domains(const DataType& type) {
  const DataType* base = &type;
  while (base->kind == DataType::Kind::kDomain) base = &base->parts.front();
  return *base;
}

struct Column {
  enum class Generated : uint8_t { kNo, kStored, kIdentityAlways, kIdentityByDefault };

  bool is_identity() const { return generated >= Generated::kIdentityAlways; }

  std::string name;
  std::string json_name;  // as rows have it: escaped, but without its quotes
  DataType type;
  uint64_t position = 0;  // which survives a rename
  bool is_optional = true;
  Generated generated = Generated::kNo;
  std::optional<std::string> default_expression;
  bool has_missing_value = false;      // rows that are older than it have a value, and not NULL
  std::string missing_value;           // that value, as Cell::json
  bool is_missing_value_text = false;  // as Cell::is_exact_text
  int money_scale = 2;                 // the decimals of any money in it
};

struct TableSchema {
  // Reads format 3's R record.
  static TableSchema parse(std::string_view record);

  // The place in `columns`. Rows mostly have their columns in order, so `guess` is tried first.
  size_t index_of(std::string_view json_name, size_t guess = 0) const;

  // Null if it has no column with that Column::position.
  const Column* at_position(uint64_t position) const;

  // Whether a row has the same values under both, whatever they are called.
  bool has_same_values_as(const TableSchema& other) const;

  Oid oid = 0;
  std::vector<Column> columns;
  size_t unsent = 0;        // so many at their end are in no stream, but only in an Observer's scan
  bool is_partial = false;  // some are withheld
  bool has_json = false;    // a column is of type json or jsonb, or of a domain over one

  // The places of the columns of its row key, if the description has that. Otherwise of those by
  // which every change names its row: the replica identity's index, or under REPLICA IDENTITY FULL
  // the primary key.
  std::vector<size_t> key;
  bool key_is_deferrable = false;
  std::vector<size_t> primary_key;

  // The R record without the fields of its transaction, so that it can be sent again.
  std::string record;
};

struct TableName {
  // Takes an object that has the members "schema" and "table". The first may be missing.
  static TableName parse(std::string_view object);

  // Takes a name with its schema, as the server prints one.
  static TableName from_sql(std::string_view name);

  // As records have it: "schema":"public","table":"t"
  std::string json() const;

  // For messages and for SQL: "public"."t"
  std::string label() const;

  bool operator==(const TableName&) const = default;

  std::string schema;
  std::string table;
};

struct TableCounters {
  std::atomic<uint64_t> rows;
  std::atomic<uint64_t> bytes;
};

// What goes by one name in a stream. A source keeps it until its table is gone.
struct Table {
  // Takes a `json_name`.
  static Table named(std::string_view json_name);

  std::string label() const { return name.label(); }

  TableName name;
  std::string json_name;  // as TableName::json(), in the source's own spelling

  // The latest that came under this name. It is empty until then, and always in formats 1 and 2.
  TableSchema schema;

  std::any prepared;  // what the destination has made of the schema; a new schema empties it
  TableCounters* counters = nullptr;
};

// A table's generated columns that the source cannot send, and that can be computed from the rest.
struct UnsentColumns {
  std::vector<Column> columns;
  std::string version;         // it changes with them, and is empty if there are none
  std::vector<uint64_t> sent;  // the positions of those whose values come as they are
};

}  // namespace wal2json::command
