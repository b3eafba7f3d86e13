#pragma once

// The WAL lacks a large value that an update has not changed. This takes it from the row as it is
// now, which the source reads under its options, so that all that they withhold stays withheld. If
// the value has changed since, the stream will bring that change too.

#include <map>

#include "command/model/copies.h"

namespace wal2json::command {

struct RowRequest {
  Oid leaf = 0;
  std::vector<std::pair<std::string, std::string>> key;  // each column's name and text
  Milliseconds patience;                                 // for a lock
};

struct RowReading {
  Snapshot snapshot;
  std::string lines;  // as a snapshot has them in format 3
};

// It gives nothing, or throws a ServerError, if the row cannot be read.
using ReadRow = std::function<std::optional<RowReading>(const RowRequest&)>;

class UnchangedValues {
 public:
  explicit UnchangedValues(ReadRow read_row) : read_row_(std::move(read_row)) {}

  // As Records::with_unchanged_values. The update is in format 3.
  std::optional<std::string> added_to(const Change& update);

 private:
  struct CurrentRow {
    TableSchema schema;
    std::string insert;  // empty if there is no such row
  };

  std::optional<CurrentRow> current_row(const Change& update);

  ReadRow read_row_;

  // A failure can take a second, so a table is then spared for a while.
  std::map<Oid, Clock::time_point> next_try_;
};

// The first of the lines that has this action, unless that is the very first. Otherwise it is
// empty.
std::string record_in(std::string_view lines, std::string_view action);

}  // namespace wal2json::command
