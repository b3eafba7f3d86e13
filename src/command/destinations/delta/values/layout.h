#pragma once

// A table's columns as its Delta table and its files have them. A file finds a column by its stored
// name, which stays the same for as long as any file does.

#include <optional>
#include <string>
#include <vector>

#include "command/destinations/delta/values/types.h"

namespace wal2json::command::delta {

struct Naming {
  std::string name;
  std::string stored_name;
  int id = 0;
};

struct Field : Naming {
  uint64_t position = 0;  // as Column::position
  Type type;

  // The column that has the text of each value that the type cannot hold, once there has been one.
  std::optional<Naming> exact;
};

class Layout {
 public:
  // Reads what json() has written for that schema.
  static Layout parse(std::string_view text, const TableSchema& schema);
  std::string json() const;

  // For a later schema. With `keeps_files`, the files that exist must be readable under it.
  Layout following(const TableSchema& schema, bool keeps_files) const;

  // Whether any row would have other values under that schema than its file gives.
  bool needs_rewrite_for(const TableSchema& schema) const;

  // One for each of the schema's columns, and then one for the OID of the row's partition. That one
  // is in no Delta schema, and is NULL for a table's own rows.
  const std::vector<Field>& fields() const { return fields_; }
  size_t partition_field() const { return fields_.size() - 1; }
  const Field* at_position(uint64_t position) const;

  void add_exact_column(size_t field);

  bool needs_column_mapping() const;
  bool has_local_timestamp() const;
  int last_id() const { return last_id_; }

  // As a metaData action has it.
  std::string schema_string(bool has_column_mapping) const;

 private:
  void give_names(const TableSchema& schema);
  void give_stored_names();

  std::vector<Field> fields_;
  std::vector<std::string> retired_;  // the stored names of dropped columns that files may have
  int last_id_ = 0;
};

}  // namespace wal2json::command::delta
