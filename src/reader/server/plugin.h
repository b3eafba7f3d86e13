#pragma once

// Calls of the plugin through SQL: the functions of its extension, and a look into a slot.

#include <optional>
#include <string>
#include <vector>

#include "reader/server/plugin_options.h"

namespace wal2json::reader {

// A table that holds rows: an ordinary one, or a partition.
struct SelectedTable {
  Oid oid = 0;
  Oid sent_as = 0;  // itself, or the ancestor under whose name its rows go
  std::string label;
  std::vector<std::string> columns;
  std::string row_filter;
  uint64_t estimated_rows = 0;
};

class Extension {
 public:
  static std::optional<Extension> find(Connection& sql);

  // What to say where there is none.
  static Fault absence(Connection& sql, std::string_view needed_by);

  // Has `tell` print each finding, and counts the errors.
  int check(Connection& sql, const PluginOptions& options, decltype(report) tell) const;

  std::vector<SelectedTable> tables(Connection& sql, const PluginOptions& options) const;

  // Runs `query`, in which `selected` has the rows of wal2json_tables.
  Result query_tables(Connection& sql, const PluginOptions& options, std::string_view query) const;

  // A binary COPY, whose rows are the table's records.
  std::string snapshot_command(const Connection& sql, const PluginOptions& options, Oid table,
                               int format_version) const;

 private:
  std::string schema_;
};

// A prefix that no logical message has, by which a peek leaves them all out.
inline constexpr std::string_view kNoPrefix = "wal2json.none";

// Decodes an idle slot up to a position, and consumes nothing. Runs `query`, in which `peeked` has
// the `lsn` and the `data` of each message.
Result peek_slot(Connection& sql, const std::string& slot, Lsn end, const PluginOptions& options,
                 std::string_view query = "SELECT count(*) FROM peeked");

}  // namespace wal2json::reader
