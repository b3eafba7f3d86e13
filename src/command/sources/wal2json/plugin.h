#pragma once

// Calls of the plugin through SQL: the functions of its extension, and a look into a slot.

#include <optional>
#include <string>
#include <vector>

#include "command/model/source.h"
#include "command/pg/connection.h"

namespace wal2json::command {

// Puts the options' defaults in force for a replication connection, and gives the pairs to pass.
std::vector<std::pair<std::string, std::string>> prepare_to_stream(Connection& replication,
                                                                   const PluginOptions& options);

// Gives an error about an option the exit status of a wrong command line.
[[noreturn]] void rethrow_blaming_options(const ServerError& error);

class Extension {
 public:
  static std::optional<Extension> find(Connection& sql);

  // What to say where there is none.
  static Error absence(Connection& sql, std::string_view needed_by);

  // Has `tell` print each finding, and counts the errors.
  int check(Connection& sql, const PluginOptions& options, decltype(report) tell) const;

  std::vector<SelectedTable> tables(Connection& sql, const PluginOptions& options) const;

  // Runs `query`, in which `selected` has the rows of wal2json_tables.
  Result query_tables(Connection& sql, const PluginOptions& options, std::string_view query) const;

  // A binary COPY, whose rows are the table's records.
  std::string snapshot_command(const Connection& sql, const PluginOptions& options,
                               Oid table) const;

  // Just the table's R, or nothing if that cannot be had at once.
  std::string description(Connection& sql, const PluginOptions& options, Oid table) const;

  // The same records at once, for a few. They are lines of format 3.
  std::string snapshot(Connection& sql, const PluginOptions& options, Oid table,
                       Milliseconds lock_timeout) const;

 private:
  std::string snapshot_call(const Connection& sql, const PluginOptions& options, Oid table) const;

  std::string schema_;
};

// A prefix that no logical message has, by which a peek leaves them all out.
inline constexpr std::string_view kNoPrefix = "wal2json.none";

// Decodes an idle slot up to a position, and consumes nothing. Runs `query`, in which `peeked` has
// the `lsn`, `xid` and `data` of each message.
Result peek_slot(Connection& sql, const std::string& slot, Lsn end, const PluginOptions& options,
                 std::string_view query = "SELECT count(*) FROM peeked");

// As PeekCommits.
Result peek_commits(Connection& sql, const std::string& slot, Lsn end, std::string_view query);

}  // namespace wal2json::command
