#pragma once

// The plugin's options, and the SQL functions of its extension. One list of options goes to the
// stream, the snapshots and the check, so that they all speak of the same tables and columns.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "reader/server/connection.h"

namespace wal2json::reader {

struct PluginOptions {
  std::vector<std::pair<std::string, std::string>> pairs;

  bool has(std::string_view name) const;
  bool is_on(std::string_view name) const;

  // With what the plugin must be told of that connection's encoding.
  PluginOptions for_encoding_of(const Connection& connection) const;

  // The options that `wanted` picks by name, as one text that does not depend on their order.
  std::string text(bool (*wanted)(std::string_view name)) const;
};

// As the server reads a Boolean.
std::optional<bool> parse_boolean(std::string_view text);

// Gives an error about an option the exit status of a wrong command line.
[[noreturn]] void rethrow_blaming_options(const ServerFault& fault);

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
  static std::optional<Extension> find(Connection& connection, const PluginOptions& options);

  // What to say where there is none.
  static Fault absence(Connection& connection, std::string_view needed_by);

  // Has `tell` print each finding, and counts the errors.
  int check(Connection& connection, decltype(report) tell) const;

  std::vector<SelectedTable> tables(Connection& connection) const;

  // A binary COPY, whose rows are the table's records.
  std::string snapshot_command(Oid table, int format_version) const;

 private:
  std::string call(std::string_view function, std::string_view first_arguments = "") const;

  std::string schema_;
  std::string options_;
};

}  // namespace wal2json::reader
