#include "command/destinations/postgres/relation.h"

namespace wal2json::command::postgres {
namespace {

// An extension's type has its equality outside pg_catalog, and so outside the search path.
constexpr const char* kRelation = R"(
SELECT c.oid, relkind, relispartition,
  EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid) OR
    EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) AS has_relatives,
  attname, format_type(atttypid, atttypmod) AS type, format_type(atttypid, -1) AS loose_type,
  attnotnull, attgenerated, attidentity, attinhcount,
  CASE WHEN atttypid >= 16384 THEN (
    SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
    FROM pg_type t JOIN pg_opclass ON opcintype IN (t.oid, typbasetype) AND opcdefault
      JOIN pg_am am ON am.oid = opcmethod AND amname = 'btree'
      JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy) =
                      (opcfamily, opcintype, opcintype, 3)
      JOIN pg_operator o ON o.oid = amopopr
    WHERE t.oid = atttypid LIMIT 1) END AS equals
FROM pg_class c LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
WHERE relname = {} AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = {})
ORDER BY attnum)";

// `members` is a query with the columns "oid" and "depth".
std::vector<TableName> names_of(Target& target, std::string_view members) {
  return names_in(target.read(fmt::format(
      "SELECT nspname AS schema, relname AS name FROM ({}) member JOIN pg_class c USING (oid)"
      " JOIN pg_namespace n ON n.oid = relnamespace ORDER BY depth",
      members)));
}

}  // namespace

std::optional<Relation> Relation::find(Target& target, const TableName& name) {
  const Result found =
      target.read(fmt::format(kRelation, target.literal(name.table), target.literal(name.schema)));
  if (found.rows() == 0) return std::nullopt;
  Relation relation{.oid = static_cast<Oid>(found.number(0, "oid")),
                    .name = name,
                    .kind = found.text(0, "relkind"),
                    .is_partition = found.flag(0, "relispartition"),
                    .has_relatives = found.flag(0, "has_relatives")};
  for (int row = 0; row < found.rows() && !found.text(row, "attname").empty(); ++row) {
    const std::string equals = found.text(row, "equals");
    relation.columns.push_back({.name = found.text(row, "attname"),
                                .type = found.text(row, "type"),
                                .loose_type = found.text(row, "loose_type"),
                                .equals = equals.empty() ? "=" : equals,
                                .is_required = found.flag(row, "attnotnull"),
                                .is_computed = !found.text(row, "attgenerated").empty(),
                                .is_identity = !found.text(row, "attidentity").empty(),
                                .is_identity_always = found.text(row, "attidentity") == "a",
                                .is_inherited = found.number(row, "attinhcount") > 0});
  }
  return relation;
}

Relation Relation::get(Target& target, const TableName& name) {
  if (std::optional<Relation> found = find(target, name)) return std::move(*found);
  throw Error(Error::kTable, fmt::format("the target no longer has table {}", name.label()));
}

const Relation::Column* Relation::column(std::string_view column_name) const {
  const auto found = std::ranges::find(columns, column_name, &Column::name);
  return found != columns.end() ? &*found : nullptr;
}

bool has_rows(Target& target, const std::string& table, const std::string& condition) {
  return target.write(fmt::format("SELECT FROM {} WHERE {} LIMIT 1", table, condition)).rows() > 0;
}

std::vector<TableName> names_in(const Result& result) {
  std::vector<TableName> names(result.rows());
  for (int row = 0; row < result.rows(); ++row) {
    names[row] = {result.text(row, "schema"), result.text(row, "name")};
  }
  return names;
}

std::vector<TableName> family_of(Target& target, const Relation& relation) {
  if (!relation.has_relatives) return {relation.name};
  return names_of(target, fmt::format("WITH RECURSIVE tree(oid, depth) AS (SELECT {}::oid, 0 UNION "
                                      "SELECT inhrelid, depth + 1 FROM tree JOIN pg_inherits ON "
                                      "inhparent = oid) TABLE tree",
                                      relation.oid));
}

std::vector<TableName> children_of(Target& target, const Relation& relation) {
  return names_of(target,
                  fmt::format("SELECT inhrelid AS oid, 1 AS depth FROM pg_inherits WHERE inhparent "
                              "= {}",
                              relation.oid));
}

Relation owner_of_column(Target& target, const Relation& relation, const std::string& column) {
  const Relation::Column* own = relation.column(column);
  if (own != nullptr ? !own->is_inherited : !relation.is_partition) return relation;
  const std::vector<TableName> line =
      names_of(target, fmt::format(R"(WITH RECURSIVE line(oid, depth) AS (SELECT {}::oid, 0 UNION
                       SELECT inhparent, depth + 1 FROM line JOIN pg_inherits ON inhrelid = oid
                       WHERE {} OR EXISTS (SELECT FROM pg_attribute
                                           WHERE attrelid = inhparent AND attname = {}))
                     TABLE line)",
                                   relation.oid, relation.is_partition, target.literal(column)));
  return Relation::get(target, line.back());
}

std::string expression_of(Target& target, const TableName& table, const std::string& column) {
  return target
      .read(fmt::format("SELECT max(pg_get_expr(adbin, adrelid)) AS expression FROM pg_attrdef"
                        " JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)"
                        " WHERE adrelid = {}::regclass AND attname = {} AND attgenerated = 's'",
                        target.literal(table.label()), target.literal(column)))
      .text(0, "expression");
}

bool set_expression(Target& target, const TableName& table, const std::string& column,
                    const std::string& expression) {
  return !target.attempt(fmt::format("ALTER TABLE ONLY {} ALTER {} SET EXPRESSION AS ({})",
                                     table.label(), in_quotes(column), expression));
}

void detach(Target& target, const TableName& name) {
  const Result parents = target.read(
      fmt::format("SELECT inhparent::regclass AS parent, relispartition FROM pg_inherits"
                  " JOIN pg_class ON oid = inhrelid WHERE inhrelid = to_regclass({})",
                  target.literal(name.label())));
  for (int row = 0; row < parents.rows(); ++row) {
    const std::string parent = parents.text(row, "parent");
    target.write(parents.flag(row, "relispartition")
                     ? fmt::format("ALTER TABLE {} DETACH PARTITION {}", parent, name.label())
                     : fmt::format("ALTER TABLE {} NO INHERIT {}", name.label(), parent));
  }
}

}  // namespace wal2json::command::postgres
