#pragma once

// The WAL lacks a large value that an update has not changed. This reads it from the row as it is
// now, through the plugin, so that all that the options withhold stays withheld. If the value has
// changed since, the stream will bring that change too.

#include "command/sources/wal2json/session_context.h"

namespace wal2json::command {

class UnchangedValues {
 public:
  explicit UnchangedValues(SessionContext& session) : session_(session) {}

  // As Records::with_unchanged_values. The update is in format 3.
  std::optional<std::string> added_to(const Change& update);

 private:
  struct CurrentRow {
    TableSchema schema;
    std::string insert;  // empty if there is no such row
  };

  std::optional<CurrentRow> read_row(const Change& update);
  PluginOptions options_for(const Change& update) const;

  SessionContext& session_;

  // A failure can take a second, so a table is then spared for a while.
  std::map<Oid, Clock::time_point> next_try_;
};

}  // namespace wal2json::command
