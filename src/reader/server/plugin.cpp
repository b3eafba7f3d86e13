#include "reader/server/plugin.h"

#include <map>

#include "reader/base/json.h"

namespace wal2json::reader {

bool PluginOptions::has(std::string_view name) const {
  return std::ranges::any_of(pairs, [&](const auto& pair) { return pair.first == name; });
}

bool PluginOptions::is_on(std::string_view name) const {
  bool last = false;
  for (const auto& [each, value] : pairs) {
    if (each == name) last = parse_boolean(value).value_or(false);
  }
  return last;
}

// Formats 1 and 2 are not converted, and all of LATIN1 has a form in UTF-8.
PluginOptions PluginOptions::for_encoding_of(const Connection& connection) const {
  const std::string stored = connection.parameter("server_encoding");
  const bool conversion_may_fail =
      stored != "UTF8" && stored != "LATIN1" && connection.parameter("client_encoding") == "UTF8" &&
      std::ranges::count(pairs, decltype(pairs)::value_type("format-version", "3")) > 0;
  PluginOptions all = *this;
  if (connection.needs_utf8_checked() || conversion_may_fail)
    all.pairs.emplace_back("utf8-only", "on");
  return all;
}

std::string PluginOptions::text(bool (*wanted)(std::string_view name)) const {
  std::map<std::string, std::string> values;
  for (const auto& [name, value] : pairs) {
    if (wanted(name)) values[name] += json::quote(value);
  }
  std::string all;
  for (const auto& [name, value] : values) all += name + value;
  return all;
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  const auto shortens = [&](std::string_view whole) {
    return !word.empty() && word != "o" && whole.starts_with(word);
  };
  if (shortens("on") || shortens("true") || shortens("yes") || word == "1") return true;
  if (shortens("off") || shortens("false") || shortens("no") || word == "0") return false;
  return std::nullopt;
}

void rethrow_blaming_options(const ServerFault& fault) {
  const bool is_bad_option = fault.sqlstate == "22023" || fault.sqlstate == "42602";
  throw Fault(is_bad_option ? Fault::kUsage : fault.kind, fault.what(), fault.hint);
}

std::optional<Extension> Extension::find(Connection& connection, const PluginOptions& options) {
  const Result found = connection.query(
      "SELECT extnamespace::pg_catalog.regnamespace AS schema FROM pg_catalog.pg_extension"
      " WHERE extname = 'wal2json'");
  if (found.rows() == 0) return std::nullopt;
  Extension extension;
  extension.schema_ = found.text(0, "schema");
  for (const auto& [name, value] : options.for_encoding_of(connection).pairs) {
    add_item(extension.options_, connection.literal(name));
    add_item(extension.options_, connection.literal(value));
  }
  return extension;
}

Fault Extension::absence(Connection& connection, std::string_view needed_by) {
  const Result database = connection.query("SELECT pg_catalog.current_database() AS name");
  return {Fault::kLasting,
          concat(needed_by, " needs the extension wal2json, which database ",
                 in_quotes(database.text(0, "name")), " does not have"),
          "Run this there as a superuser: CREATE EXTENSION wal2json;"};
}

std::string Extension::call(std::string_view function, std::string_view first_arguments) const {
  return concat(schema_, ".", function, "(", first_arguments, "VARIADIC ARRAY[", options_,
                "]::pg_catalog.text[])");
}

int Extension::check(Connection& connection, decltype(report) tell) const try {
  const Result findings = connection.query("SELECT * FROM " + call("wal2json_check"));
  int errors = 0;
  for (int row = 0; row < findings.rows(); ++row) {
    const std::string severity = findings.text(row, "severity");
    tell(severity, concat(findings.text(row, "subject"), ": ", findings.text(row, "message")),
         findings.text(row, "hint"));
    if (severity == "error") ++errors;
  }
  return errors;
} catch (const ServerFault& fault) {
  rethrow_blaming_options(fault);
}

std::vector<SelectedTable> Extension::tables(Connection& connection) const {
  const Result listed = connection.query(
      concat("SELECT t.relation::pg_catalog.oid AS oid, t.relation AS label, sent.oid AS sent_as,"
             " pg_catalog.to_json(t.columns) AS columns, t.row_filter,"
             " t.estimated_rows::pg_catalog.int8 AS estimated_rows FROM ",
             call("wal2json_tables"),
             " t LEFT JOIN pg_catalog.pg_namespace n ON n.nspname = t.schema::pg_catalog.name"
             " LEFT JOIN pg_catalog.pg_class sent"
             "   ON sent.relnamespace = n.oid AND sent.relname = t.name::pg_catalog.name"
             " ORDER BY t.schema, t.name, 1"));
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
std::string Extension::snapshot_command(Oid table, int format_version) const {
  std::string records =
      call("wal2json_snapshot", concat(table, "::pg_catalog.oid::pg_catalog.regclass, "));
  if (format_version < 3) {
    records = concat("pg_catalog.convert_to(", records, ", pg_catalog.getdatabaseencoding())");
  }
  return concat("COPY (SELECT ", records, ") TO STDOUT (FORMAT binary)");
}

}  // namespace wal2json::reader
