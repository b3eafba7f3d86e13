#include "command/pg/catalog.h"

#include <ranges>

namespace wal2json::command {

std::string oid_array(const std::set<Oid>& oids) {
  std::string list;
  for (const Oid oid : oids) add_item(list, fmt::to_string(oid));
  return fmt::format("'{{{}}}'::pg_catalog.oid[]", list);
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
      fmt::format("SELECT c.oid, relkind, relispartition, nspname, relname, "
                  "encode(convert_to(nspname, {}), 'hex') AS schema, "
                  "encode(convert_to(relname, {}), 'hex') AS name FROM pg_catalog.pg_class c JOIN "
                  "pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY ({})",
                  encoding, encoding, oid_array(tables)));
  std::map<Oid, CatalogTable> result;
  for (int row = 0; row < found.rows(); ++row) {
    result[found.number(row, "oid")] = {
        {found.text(row, "nspname"), found.text(row, "relname")},
        {name_from(found.text(row, "schema")), name_from(found.text(row, "name"))},
        found.text(row, "relkind") == "p",
        found.flag(row, "relispartition")};
  }
  return result;
}

std::set<Oid> locked_tables(Connection& sql) {
  return oids_in(sql.query(
      "SELECT relation AS oid FROM pg_catalog.pg_locks WHERE mode = 'AccessExclusiveLock' AND "
      "locktype = 'relation' AND granted AND database = (SELECT oid FROM pg_catalog.pg_database "
      "WHERE datname = pg_catalog.current_database())"));
}

std::set<Oid> with_descendants(Connection& sql, const std::set<Oid>& tables) {
  return oids_in(
      sql.query(fmt::format("WITH RECURSIVE tree(oid) AS (SELECT unnest({}) UNION SELECT inhrelid "
                            "FROM pg_catalog.pg_inherits, tree WHERE inhparent = oid)"
                            " TABLE tree",
                            oid_array(tables))));
}

std::set<Oid> leaves_of(Connection& sql, Oid table) {
  return oids_in(sql.query(fmt::format(
      "SELECT relid::oid AS oid FROM pg_catalog.pg_partition_tree({}) WHERE isleaf", table)));
}

std::vector<Oid> ancestors_of(Connection& sql, Oid table) {
  const Result found = sql.query(fmt::format(
      "SELECT relid::oid AS oid FROM pg_catalog.pg_partition_ancestors({0}) WHERE relid <> {0}",
      table));
  std::vector<Oid> ancestors(found.rows());
  for (int row = 0; row < found.rows(); ++row) ancestors[row] = found.number(row, "oid");
  return ancestors;
}

// The server's pg_partition_tree would wait for each partition's lock, and the stream with it.
std::set<Oid> without_partitions(Connection& sql, const std::set<Oid>& tables) {
  if (tables.empty()) return {};
  return oids_in(sql.query(fmt::format(
      R"(WITH RECURSIVE tree(root, member) AS (
           SELECT oid, oid FROM pg_catalog.pg_class WHERE oid = ANY ({}) AND relkind = 'p' UNION ALL
           SELECT root, inhrelid FROM tree JOIN pg_catalog.pg_inherits ON inhparent = member)
         SELECT root AS oid FROM tree JOIN pg_catalog.pg_class c ON c.oid = member
         GROUP BY root HAVING NOT bool_or(relkind = 'r' AND relpersistence = 'p'))",
      oid_array(tables))));
}

std::set<Oid> oids_in(const Result& result) {
  std::set<Oid> oids;
  for (int row = 0; row < result.rows(); ++row) oids.insert(result.number(row, "oid"));
  return oids;
}

void look_up_delimiters(Connection& sql, TableSchema& schema) {
  std::vector<DataType*> types;
  std::multimap<Oid, DataType*> elements;
  types.reserve(schema.columns.size());
  for (Column& column : schema.columns) types.push_back(&column.type);
  for (size_t index = 0; index < types.size(); ++index) {
    DataType& whole = *types[index];
    for (DataType& part : whole.parts) {
      types.push_back(&part);
      if (whole.kind == DataType::Kind::kArray) elements.emplace(part.oid, &part);
    }
  }
  if (elements.empty()) return;
  const auto oids = std::views::keys(elements);
  const Result found =
      sql.query(fmt::format("SELECT oid, typdelim FROM pg_catalog.pg_type WHERE oid = ANY ({})",
                            oid_array({oids.begin(), oids.end()})));
  for (int row = 0; row < found.rows(); ++row) {
    const auto [first, last] = elements.equal_range(found.number(row, "oid"));
    for (auto each = first; each != last; ++each)
      each->second->delimiter = found.text(row, "typdelim").front();
  }
}

}  // namespace wal2json::command
