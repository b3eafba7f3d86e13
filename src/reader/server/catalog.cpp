#include "reader/server/catalog.h"

#include "reader/base/json.h"

namespace wal2json::reader {
namespace {

std::string oid_array(const std::set<Oid>& oids) {
  std::string list;
  for (const Oid oid : oids) add_item(list, concat(oid));
  return concat("'{", list, "}'::pg_catalog.oid[]");
}

}  // namespace

std::string CatalogTable::fields() const {
  return concat(R"("schema":)", json::quote(schema), R"(,"table":)", json::quote(name));
}

// Names come in hex, so that they are not converted to the connection's encoding.
std::map<Oid, CatalogTable> look_up_tables(Connection& sql, const std::set<Oid>& tables,
                                           int format_version) {
  const std::string own = sql.parameter("server_encoding");
  const auto name_from = [&](const std::string& digits) {
    return sql.needs_utf8_checked() ? mended(from_hex(digits)) : from_hex(digits);
  };
  const std::string encoding = sql.literal(format_version < 3 || own == "SQL_ASCII" ? own : "UTF8");
  const Result found = sql.query(
      concat("SELECT c.oid, relkind, encode(convert_to(nspname, ", encoding, "), 'hex') AS schema,",
             " encode(convert_to(relname, ", encoding, "), 'hex') AS name",
             " FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace",
             " WHERE c.oid = ANY (", oid_array(tables), ")"));
  std::map<Oid, CatalogTable> result;
  for (int row = 0; row < found.rows(); ++row) {
    result[found.number(row, "oid")] = {name_from(found.text(row, "schema")),
                                        name_from(found.text(row, "name")),
                                        found.text(row, "relkind") == "p"};
  }
  return result;
}

std::set<Oid> with_descendants(Connection& sql, const std::set<Oid>& tables) {
  return oids_in(sql.query(
      concat("WITH RECURSIVE tree(oid) AS (SELECT unnest(", oid_array(tables),
             ") UNION SELECT inhrelid FROM pg_catalog.pg_inherits, tree WHERE inhparent = oid)"
             " TABLE tree")));
}

std::set<Oid> without_partitions(Connection& sql, const std::set<Oid>& tables) {
  return oids_in(sql.query(concat(
      "SELECT oid FROM pg_catalog.pg_class WHERE oid = ANY (", oid_array(tables),
      ") AND relkind = 'p' AND NOT EXISTS (SELECT FROM pg_partition_tree(oid) WHERE isleaf)")));
}

std::set<Oid> oids_in(const Result& result) {
  std::set<Oid> oids;
  for (int row = 0; row < result.rows(); ++row) oids.insert(result.number(row, "oid"));
  return oids;
}

}  // namespace wal2json::reader
