#pragma once

// What `verify` needs of a destination that keeps current rows.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "command/model/checkpoint.h"

namespace wal2json::command {

// For each of a schema's columns the text that PostgreSQL gives its value, or nothing for NULL.
using TextRow = std::span<const std::optional<std::string_view>>;

// One table as of one of the destination's commits.
class TableView {
 public:
  virtual ~TableView() = default;

  // Whether its rows are those of that schema, and not of an earlier or a later one.
  virtual bool fits(const TableSchema& schema) const = 0;

  // Any thread may call it. An error about just this table is of the kind kTable.
  virtual void scan(const Table& table, const std::function<void(TextRow)>& take) = 0;

  Checkpoint checkpoint;            // of that commit. It need have no other table
  bool has_unsent_columns = false;  // the destination computes a table's UnsentColumns
  std::string why_skipped;          // if the destination does not take this table's rows
};

// Of an object that is no table, such as an index.
struct ObjectDifference {
  std::string kind;
  std::string name;
  std::string_view state;  // "missing", "extra" or "different"
};

}  // namespace wal2json::command
