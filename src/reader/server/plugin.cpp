#include "reader/server/plugin.h"

#include "reader/base/json.h"

namespace wal2json::reader {
namespace {

Result query_plugin(Connection& sql, const PluginOptions& options, const std::string& query) try {
  return sql.query(options.set_defaults(sql) + query);
} catch (const ServerFault& fault) {
  rethrow_blaming_options(fault);
}

}  // namespace

std::optional<Extension> Extension::find(Connection& sql) {
  const Result found = sql.query(
      "SELECT extnamespace::pg_catalog.regnamespace AS schema FROM pg_catalog.pg_extension"
      " WHERE extname = 'wal2json'");
  if (found.rows() == 0) return std::nullopt;
  Extension extension;
  extension.schema_ = found.text(0, "schema");
  return extension;
}

Fault Extension::absence(Connection& sql, std::string_view needed_by) {
  const Result database = sql.query("SELECT pg_catalog.current_database() AS name");
  return {Fault::kLasting,
          concat(needed_by, " needs the extension wal2json, which database ",
                 in_quotes(database.text(0, "name")), " does not have"),
          "Run this there as a superuser: CREATE EXTENSION wal2json;"};
}

int Extension::check(Connection& sql, const PluginOptions& options, decltype(report) tell) const {
  const Result findings = query_plugin(
      sql, options,
      concat("SELECT * FROM ", schema_, ".wal2json_check(", options.variadic(sql), ")"));
  int errors = 0;
  for (int row = 0; row < findings.rows(); ++row) {
    const std::string severity = findings.text(row, "severity");
    tell(severity, concat(findings.text(row, "subject"), ": ", findings.text(row, "message")),
         findings.text(row, "hint"));
    if (severity == "error") ++errors;
  }
  return errors;
}

Result Extension::query_tables(Connection& sql, const PluginOptions& options,
                               std::string_view query) const {
  return query_plugin(sql, options,
                      concat("WITH selected AS (SELECT * FROM ", schema_, ".wal2json_tables(",
                             options.variadic(sql), ")) ", query));
}

std::vector<SelectedTable> Extension::tables(Connection& sql, const PluginOptions& options) const {
  const Result listed = query_tables(
      sql, options,
      "SELECT t.relation::pg_catalog.oid AS oid, t.relation AS label, sent.oid AS sent_as,"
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
    if (table.sent_as == 0) throw Fault(Fault::kPassing, "a table changed while they were listed");
    table.label = listed.text(row, "label");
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
std::string Extension::snapshot_command(const Connection& sql, const PluginOptions& options,
                                        Oid table, int format_version) const {
  std::string records =
      concat(schema_, ".wal2json_snapshot(", table, "::pg_catalog.oid::pg_catalog.regclass, ",
             options.variadic(sql), ")");
  if (format_version < 3) {
    records = concat("pg_catalog.convert_to(", records, ", pg_catalog.getdatabaseencoding())");
  }
  return concat(options.set_defaults(sql), "COPY (SELECT ", records, ") TO STDOUT (FORMAT binary)");
}

// The stream gives the same warnings when it gets there.
Result peek_slot(Connection& sql, const std::string& slot, Lsn end, const PluginOptions& options,
                 std::string_view query) {
  return query_plugin(
      sql, options,
      concat("SET LOCAL client_min_messages = error; WITH peeked AS (SELECT lsn, data FROM"
             " pg_catalog.pg_logical_slot_peek_binary_changes(",
             sql.literal(slot), ", '", lsn_text(end), "', NULL, ", options.variadic(sql), ")) ",
             query));
}

}  // namespace wal2json::reader
