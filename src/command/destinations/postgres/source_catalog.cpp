#include "command/destinations/postgres/source_catalog.h"

#include "command/base/json.h"
#include "command/model/value_text.h"
#include "command/pg/catalog.h"
#include "command/pg/slots.h"

namespace wal2json::command::postgres {

Connection& SourceCatalog::sql() {
  if (sql_) return *sql_;
  Connection fresh = connect_to_slot(settings_.source, settings_.slot);
  fresh.delay_stops(5s);
  fresh.limit_waits(60s);
  fresh.query(fmt::format("{}SET lock_timeout = '10s'", kValueSettings));
  return sql_.emplace(std::move(fresh));
}

Result SourceCatalog::ask(const std::string& query) try {
  return sql().query(query);
} catch (const Error& error) {
  sql_.reset();
  throw SourceFailure(error);
} catch (const Stopped&) {
  sql_.reset();
  throw;
}

void SourceCatalog::look_up_delimiters(TableSchema& schema) try {
  command::look_up_delimiters(sql(), schema);
} catch (const Error& error) {
  sql_.reset();
  throw SourceFailure(error);
}

Lsn SourceCatalog::position() {
  return ask("SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()"
             " ELSE pg_current_wal_flush_lsn() END AS position")
      .lsn(0, "position");
}

// Given no table, pg_get_expr takes no lock.
std::map<Oid, Attachment> SourceCatalog::attachments(const std::vector<Oid>& tables) {
  const Result found =
      ask(fmt::format("SELECT oid, inhparent, pg_get_expr(relpartbound, 0) AS bound FROM pg_class"
                      " LEFT JOIN pg_inherits ON inhrelid = oid AND inhseqno = 1"
                      " WHERE oid = ANY ('{{{}}}')",
                      fmt::join(tables, ",")));
  std::map<Oid, Attachment> all;
  for (int row = 0; row < found.rows(); ++row) {
    all[found.number(row, "oid")] = {static_cast<Oid>(found.number(row, "inhparent")),
                                     found.text(row, "bound")};
  }
  return all;
}

std::optional<Table> SourceCatalog::parent_like(Oid parent, const TableSchema& partition) {
  const Result found = ask(fmt::format(
      R"(SELECT nspname, relname, attname, attnum, to_json(NOT attnotnull) AS optional, atttypid,
           coalesce(to_json(CASE WHEN attgenerated = '' THEN pg_get_expr(adbin, 0) END), 'null') AS default,
           CASE attgenerated::text || attidentity::text WHEN 's' THEN '"stored"' WHEN 'a' THEN
             '"identity always"' WHEN 'd' THEN '"identity by default"' ELSE 'null' END AS generated,
           to_json(ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND
             attnum = ANY (conkey) ORDER BY array_position(conkey, attnum))) AS key,
           to_json(condeferrable IS TRUE) AS deferrable
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
           JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
           LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
           LEFT JOIN pg_constraint ON conrelid = c.oid AND contype = 'p'
         WHERE c.oid = {} ORDER BY attnum)",
      parent));
  const std::vector<std::string_view> described =
      json::elements(json::find(partition.record, "columns"));
  std::vector<std::string> columns;
  for (int row = 0; row < found.rows(); ++row) {
    const auto own =
        std::ranges::find(partition.columns, found.text(row, "attname"), &Column::name);
    if (own == partition.columns.end()) continue;
    const bool is_hashed = own->type.oid != found.number(row, "atttypid");
    const std::string_view info =
        json::find(described[own - partition.columns.begin()], "typeinfo");
    columns.push_back(fmt::format(
        R"({{"name":"{}","type":{},"typeoid":{},"typeinfo":{},"position":{},"optional":{},"default":{},"generated":{}}})",
        own->json_name, json::quote(own->type.name), own->type.oid, info.empty() ? "null" : info,
        found.text(row, "attnum"), found.text(row, "optional"),
        is_hashed ? "null" : found.text(row, "default"),
        is_hashed ? "null" : found.text(row, "generated")));
  }
  if (columns.empty() || columns.size() != partition.columns.size()) return std::nullopt;
  Table table = Table::named(TableName{found.text(0, "nspname"), found.text(0, "relname")}.json());
  table.schema = TableSchema::parse(
      fmt::format(R"({{{0},"oid":{1},"pk":{2},"row_key":{2},"deferrable":{3},"columns":[{4}]}})",
                  table.json_name, parent, found.text(0, "key"), found.text(0, "deferrable"),
                  fmt::join(columns, ",")));
  return table;
}

std::map<CatalogId, DatabaseObject> SourceCatalog::objects() try {
  return list_objects(sql(), false);
} catch (const Error& error) {
  sql_.reset();
  throw SourceFailure(error);
}

// A domain that the command makes has no collation of its own. 100 is the database's.
std::map<uint64_t, std::string> SourceCatalog::collations(Oid table) {
  const Result found = ask(fmt::format(
      R"(SELECT attnum, attcollation::regcollation AS name
         FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
         WHERE attrelid = {} AND (attcollation <> typcollation OR attcollation NOT IN (0, 100)))",
      table));
  std::map<uint64_t, std::string> clauses;
  for (int row = 0; row < found.rows(); ++row)
    clauses[found.number(row, "attnum")] = " COLLATE " + found.text(row, "name");
  return clauses;
}

std::string SourceCatalog::default_of_domain(Oid domain) {
  return ask(fmt::format(
                 "SELECT max(pg_get_expr(typdefaultbin, 0)) AS value FROM pg_type WHERE oid = {}",
                 domain))
      .text(0, "value");
}

std::optional<TableName> SourceCatalog::name_of(Oid table) {
  const Result found =
      ask(fmt::format("SELECT nspname, relname FROM pg_class c JOIN pg_namespace n"
                      " ON n.oid = relnamespace WHERE c.oid = {}",
                      table));
  if (found.rows() == 0) return std::nullopt;
  return TableName{found.text(0, "nspname"), found.text(0, "relname")};
}

std::string SourceCatalog::partition_key(Oid table) {
  return ask(fmt::format("SELECT pg_get_partkeydef({}) AS key", table)).text(0, "key");
}

std::string SourceCatalog::computation(const TableSchema& schema, const Column& column) {
  if (column.generated != Column::Generated::kStored) return "";
  const Result found = ask(fmt::format(
      R"(SELECT pg_get_expr(adbin, adrelid) AS expression, used.attnum, used.attname
         FROM pg_attrdef JOIN pg_attribute own ON (own.attrelid, own.attnum) = (adrelid, adnum)
           JOIN pg_attribute used ON used.attrelid = adrelid AND
             (used.attnum = adnum OR adbin ~ (':varattno ' || used.attnum || ' '))
         WHERE adrelid = {} AND adnum = {} AND own.attgenerated = 's')",
      schema.oid, column.position));
  for (int row = 0; row < found.rows(); ++row) {
    if (found.number(row, "attnum") == column.position) continue;
    const Column* used = schema.at_position(found.number(row, "attnum"));
    if (used == nullptr || used->name != found.text(row, "attname")) return "";
  }
  return found.rows() > 0 ? found.text(0, "expression") : "";
}

bool SourceCatalog::overrides_parent(Oid table, uint64_t position) {
  constexpr std::string_view kOverrides = R"(
    SELECT FROM pg_attribute own JOIN pg_inherits ON inhrelid = own.attrelid
      JOIN pg_attribute a ON a.attname = own.attname AND a.attrelid IN (inhrelid, inhparent)
      JOIN pg_attrdef ON (adrelid, adnum) = (a.attrelid, a.attnum)
    WHERE own.attrelid = {} AND own.attnum = {} HAVING count(DISTINCT pg_get_expr(adbin, adrelid)) > 1)";
  return ask(fmt::format(kOverrides, table, position)).rows() > 0;
}

bool SourceCatalog::sends_by_root(const Options& options) {
  std::string names = "NULL";
  for (const std::string& name :
       options.filters.publications.value_or(std::vector<std::string>())) {
    add_item(names, sql().literal(name));
  }
  return options.partition_root ||
         ask(fmt::format("SELECT FROM pg_publication WHERE pubviaroot AND pubname IN ({})", names))
                 .rows() > 0;
}

}  // namespace wal2json::command::postgres
