#include "command/sources/wal2json/plugin.h"

#include "command/base/json.h"
#include "wal2json/options/option_table.h"

namespace wal2json::command {
namespace {

// Formats 1 and 2 are not converted, and all of LATIN1 has a form in UTF-8.
PluginOptions for_encoding_of(const Connection& connection, const PluginOptions& options) {
  const std::string stored = connection.parameter("server_encoding");
  const bool conversion_may_fail = stored != "UTF8" && stored != "LATIN1" &&
                                   connection.parameter("client_encoding") == "UTF8" &&
                                   options.format_version() >= 3;
  const bool needs_mending = connection.needs_utf8_checked() || conversion_may_fail;
  return needs_mending ? options.with("utf8-only", "on") : options;
}

// As the last argument of a function.
std::string variadic(const Connection& sql, const PluginOptions& options) {
  std::string words;
  for (const auto& [name, value] : for_encoding_of(sql, options).pairs) {
    add_item(words, sql.literal(name));
    add_item(words, sql.literal(value));
  }
  return fmt::format("VARIADIC ARRAY[{}]::pg_catalog.text[]", words);
}

// The setting may have been changed since it was read, so each call is given the same text again.
std::string set_defaults(const Connection& sql, const PluginOptions& options,
                         bool only_for_this_query = true) {
  return fmt::format("SELECT pg_catalog.set_config('wal2json.options', {}, {});",
                     sql.literal(options.defaults), only_for_this_query);
}

// The extension takes no locks to look at tables, so one that is dropped at that very moment can
// cause an internal error, which the next try does not meet.
Result query_extension(Connection& sql, const PluginOptions& options, const std::string& query) {
  for (int tries_left = 10;; --tries_left) {
    try {
      return sql.query(set_defaults(sql, options) + query);
    } catch (const ServerError& error) {
      if (error.sqlstate != "XX000" || tries_left == 0) rethrow_blaming_options(error);
    }
  }
}

}  // namespace

std::vector<std::pair<std::string, std::string>> prepare_to_stream(Connection& replication,
                                                                   const PluginOptions& options) {
  replication.query(set_defaults(replication, options, false));
  return for_encoding_of(replication, options).pairs;
}

void rethrow_blaming_options(const ServerError& error) {
  const std::string_view message = error.what();
  const bool plugin_lacks_it = std::ranges::any_of(option_table(), [&](const OptionSpec& spec) {
    return message.starts_with(fmt::format("option {} = ", in_quotes(spec.name)));
  });
  if (plugin_lacks_it) {
    throw Error(Error::kPermanent,
                fmt::format("the server's plugin is older than this command: {}", message),
                "Install wal2json " WAL2JSON_VERSION " on the server. That needs no restart.");
  }
  const bool is_bad_option = error.sqlstate == "22023" || error.sqlstate == "42602";
  throw Error(is_bad_option ? Error::kUsage : error.kind, error.what(), error.remedy);
}

std::optional<Extension> Extension::find(Connection& sql) {
  const Result found = sql.query(
      "SELECT extnamespace::pg_catalog.regnamespace AS schema FROM pg_catalog.pg_extension"
      " WHERE extname = 'wal2json'");
  if (found.rows() == 0) return std::nullopt;
  Extension extension;
  extension.schema_ = found.text(0, "schema");
  return extension;
}

Error Extension::absence(Connection& sql, std::string_view needed_by) {
  const Result database = sql.query("SELECT pg_catalog.current_database() AS name");
  return {Error::kPermanent,
          fmt::format("{} needs the extension wal2json, which database {} does not have", needed_by,
                      in_quotes(database.text(0, "name"))),
          "Run this there as a superuser: CREATE EXTENSION wal2json; A new slot can do without, "
          "under --plugin pgoutput."};
}

int Extension::check(Connection& sql, const PluginOptions& options, decltype(report) tell) const {
  const Result findings = query_extension(
      sql, options,
      fmt::format("SELECT * FROM {}.wal2json_check({})", schema_, variadic(sql, options)));
  int errors = 0;
  for (int row = 0; row < findings.rows(); ++row) {
    const std::string severity = findings.text(row, "severity");
    tell(severity,
         fmt::format("{}: {}", findings.text(row, "subject"), findings.text(row, "message")),
         findings.text(row, "hint"));
    if (severity == "error") ++errors;
  }
  return errors;
}

Result Extension::query_tables(Connection& sql, const PluginOptions& options,
                               std::string_view query) const {
  return query_extension(sql, options,
                         fmt::format("WITH selected AS (SELECT * FROM {}.wal2json_tables({})) {}",
                                     schema_, variadic(sql, options), query));
}

std::vector<SelectedTable> Extension::tables(Connection& sql, const PluginOptions& options) const {
  const Result listed = query_tables(
      sql, options,
      "SELECT t.relation::pg_catalog.oid AS oid, t.relation AS label, sent.oid AS sent_as,"
      " sent.oid::pg_catalog.regclass AS label_sent_as, t.schema, t.name,"
      " pg_catalog.to_json(t.columns) AS columns, t.row_filter,"
      " t.estimated_rows::pg_catalog.int8 AS estimated_rows FROM selected t"
      " LEFT JOIN pg_catalog.pg_namespace n ON n.nspname = t.schema::pg_catalog.name"
      " LEFT JOIN pg_catalog.pg_class sent"
      "   ON sent.relnamespace = n.oid AND sent.relname = t.name::pg_catalog.name"
      " ORDER BY t.schema, t.name, 1");
  std::vector<SelectedTable> tables(listed.rows());
  for (int row = 0; row < listed.rows(); ++row) {
    SelectedTable& table = tables[row];
    table.oid = listed.number(row, "oid");
    table.sent_as = listed.number(row, "sent_as");
    if (table.sent_as == 0)
      throw Error(Error::kTransient, "a table changed while they were listed");
    table.label = listed.text(row, "label");
    table.label_sent_as = listed.text(row, "label_sent_as");
    table.name_sent_as = {listed.text(row, "schema"), listed.text(row, "name")};
    const std::string columns = listed.text(row, "columns");
    for (const auto column : json::elements(columns))
      table.columns.push_back(json::to_string(column));
    table.row_filter = listed.text(row, "row_filter");
    table.estimated_rows = listed.number(row, "estimated_rows");
  }
  return tables;
}

// The binary format spares both sides the escaping of each backslash. Formats 1 and 2 are streamed
// in the database's encoding, so their snapshots are kept from being converted.
std::string Extension::snapshot_call(const Connection& sql, const PluginOptions& options,
                                     Oid table) const {
  return fmt::format("{}.wal2json_snapshot({}::pg_catalog.oid::pg_catalog.regclass, {})", schema_,
                     table, variadic(sql, options));
}

std::string Extension::snapshot(Connection& sql, const PluginOptions& options, Oid table,
                                Milliseconds lock_timeout) const {
  const Result records = sql.query(fmt::format("SET LOCAL lock_timeout = {}; {}SELECT {} AS lines",
                                               lock_timeout.count(), set_defaults(sql, options),
                                               snapshot_call(sql, options, table)));
  std::string lines;
  for (int row = 0; row < records.rows(); ++row) add_item(lines, records.text(row, "lines"), "\n");
  return lines;
}

// The function returns rows as it scans, so the limit spares it the rest.
std::string Extension::description(Connection& sql, const PluginOptions& options, Oid table) const
    try {
  PluginOptions piece = options.with("batch-size", "0");
  piece.pairs.insert(piece.pairs.end(), {{"piece-size", "1"}, {"piece-waits", "off"}});
  const Result records =
      sql.query(fmt::format("SET LOCAL lock_timeout = '1s'; {}SELECT {} AS line LIMIT 3",
                            set_defaults(sql, options), snapshot_call(sql, piece, table)));
  return records.rows() == 3 ? records.text(2, "line") : "";
} catch (const ServerError& error) {
  if (error.kind == Error::kTransient && error.sqlstate != kLockTimeout) throw;
  return "";
}

std::string Extension::snapshot_command(const Connection& sql, const PluginOptions& options,
                                        Oid table) const {
  std::string records = snapshot_call(sql, options, table);
  if (options.format_version() < 3) {
    records = fmt::format("pg_catalog.convert_to({}, pg_catalog.getdatabaseencoding())", records);
  }
  return fmt::format("{}COPY (SELECT {}) TO STDOUT (FORMAT binary)", set_defaults(sql, options),
                     records);
}

// The stream gives the same warnings when it gets there.
Result peek_slot(Connection& sql, const std::string& slot, Lsn end, const PluginOptions& options,
                 std::string_view query) try {
  return sql.query(fmt::format(
      "{} SET LOCAL client_min_messages = error; WITH peeked AS (SELECT * FROM"
      " pg_catalog.pg_logical_slot_peek_binary_changes({}, '{}', NULL, {})) {}",
      set_defaults(sql, options), sql.literal(slot), lsn_text(end), variadic(sql, options), query));
} catch (const ServerError& error) {
  rethrow_blaming_options(error);
}

Result peek_commits(Connection& sql, const std::string& slot, Lsn end, std::string_view query) {
  const PluginOptions only_commits{{{"format-version", "3"},
                                    {"add-tables", ""},
                                    {"add-msg-prefixes", std::string(kNoPrefix)},
                                    {"include-empty-transaction", "on"},
                                    {"include-origin", "on"}}};
  return peek_slot(
      sql, slot, end, only_commits,
      fmt::format(
          ", commits AS (SELECT c.lsn, peeked.lsn AS end_lsn, timestamp, origin = 0 AS is_local"
          " FROM peeked, json_to_record(encode(data, 'escape')::json)"
          "   AS c(action text, lsn pg_lsn, origin int, timestamp timestamptz)"
          " WHERE action = 'C') {}",
          query));
}

}  // namespace wal2json::command
