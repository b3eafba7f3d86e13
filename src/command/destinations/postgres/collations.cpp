#include "command/destinations/postgres/collations.h"

#include "command/destinations/postgres/dependents.h"

namespace wal2json::command::postgres {
namespace {

// 100 is the database's collation, which most columns have. They are left out for speed.
constexpr const char* kInTarget = R"(
SELECT nspname AS schema, relname AS name, attname, attcollation::regcollation AS collation
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE attcollation NOT IN (0, 100) AND attrelid >= 16384 AND relkind IN ('r', 'p')
  AND NOT attisdropped AND {})";

// All that the listed tables have, and on a condition the unusual ones of other tables.
constexpr const char* kInSource = R"(
SELECT attrelid, attnum, attcollation::regcollation AS collation FROM pg_attribute
WHERE attcollation <> 0 AND attrelid >= 16384 AND NOT attisdropped
  AND (attrelid = ANY ('{{{}}}') OR {} AND attcollation <> 100))";

constexpr const char* kChangeable = R"(
SELECT format_type(atttypid, atttypmod) AS type, collisdeterministic FROM pg_attribute, pg_collation k
WHERE attrelid = to_regclass({}) AND attname = {} AND k.oid = to_regcollation({})
  AND attcollation NOT IN (0, k.oid))";

constexpr const char* kOfAllColumns = R"(
SELECT format('%s.%I', attrelid::regclass, attname) AS name, attcollation::regcollation AS collation
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
WHERE attcollation <> 0 AND attrelid >= 16384 AND relkind IN ('r', 'p') AND NOT attisdropped
  AND relpersistence <> 't')";

// By TableName::json(), and then by the column's name.
using Collations = std::map<std::string, std::map<std::string, std::string>>;

Collations collations_in(Target& target, const std::optional<TableName>& only) {
  const std::string condition =
      only ? fmt::format("attrelid = to_regclass({})", target.literal(only->label())) : "true";
  const Result found = target.read(fmt::format(kInTarget, condition));
  const std::vector<TableName> tables = names_in(found);
  Collations all;
  for (int row = 0; row < found.rows(); ++row)
    all[tables[row].json()][found.text(row, "attname")] = found.text(row, "collation");
  return all;
}

// Empty if the target does not have that column from the source.
std::string name_in_target(const TargetTable& table, uint64_t position) {
  for (const auto* names : {&table.columns, &table.computed}) {
    if (names->contains(position)) return names->at(position);
  }
  return "";
}

struct Difference {
  TableName table;
  std::string column;
  std::string collation;  // the source's, as in SQL
};

std::vector<Difference> find_differences(Context& context, const std::optional<TableName>& only) {
  Collations present = collations_in(context.target, only);
  std::vector<Oid> listed;
  for (const auto& [oid, table] : context.tables.all()) {
    if (only ? table.name == *only : present.contains(table.name.json())) listed.push_back(oid);
  }
  const Result wanted = context.source.ask(fmt::format(kInSource, fmt::join(listed, ","), !only));
  std::vector<Difference> differences;
  for (int row = 0; row < wanted.rows(); ++row) {
    const TargetTable* table = context.tables.find(wanted.number(row, "attrelid"));
    if (table == nullptr || table->left_at != 0 || table->is_view) continue;
    if (!table->is_created && !context.owns_schema()) continue;
    const std::string column = name_in_target(*table, wanted.number(row, "attnum"));
    const std::string collation = wanted.text(row, "collation");
    const std::string& own = present[table->name.json()][column];
    if (!column.empty() && collation != (own.empty() ? R"("default")" : own))
      differences.push_back({table->name, column, collation});
  }
  return differences;
}

// The source's catalog is ahead of the stream. So the column may not hold text yet, or may still
// come from a parent, whose own collation then counts. And under a nondeterministic collation, an
// earlier DELETE could find the wrong row. Gives whether it changed anything.
bool mend(Context& context, const Difference& difference) {
  const auto& [table, column, collation] = difference;
  Target& target = context.target;
  const Result found = target.read(fmt::format(kChangeable, target.literal(table.label()),
                                               target.literal(column), target.literal(collation)));
  if (found.rows() == 0) return false;
  const Relation owner = owner_of_column(target, Relation::get(target, table), column);
  if (owner.name != table && context.tables.named(owner.name) != 0) return false;
  if (!found.flag(0, "collisdeterministic"))
    throw Error(Error::kTable, "it is nondeterministic, so the stream must have caught up first");
  const std::string change =
      fmt::format("ALTER TABLE {} ALTER {} TYPE {} COLLATE {}", owner.name.label(),
                  in_quotes(column), found.text(0, "type"), collation);
  if (!target.attempt(change)) return true;
  drop_dependents_of(context, owner, column);
  target.write(change);
  return true;
}

std::map<std::string, std::string> collations_by_column(Connection& sql) {
  const Result found = sql.query(kOfAllColumns);
  std::map<std::string, std::string> all;
  for (int row = 0; row < found.rows(); ++row)
    all[found.text(row, "name")] = found.text(row, "collation");
  return all;
}

}  // namespace

FollowedCollations follow_collations(Context& context, const std::optional<TableName>& only) {
  FollowedCollations followed;
  for (const Difference& difference : find_differences(context, only)) {
    const Rejection rejection =
        context.target.attempt([&] { followed.has_changes |= mend(context, difference); });
    if (!rejection) continue;
    followed.failures.push_back(fmt::format(
        "give column {} of {} the collation {} in the target, since the command cannot: {}",
        in_quotes(difference.column), difference.table.label(), difference.collation,
        rejection->what()));
  }
  return followed;
}

std::vector<ObjectDifference> compare_collations(Connection& source, Connection& target) {
  const std::map<std::string, std::string> theirs = collations_by_column(target);
  std::vector<ObjectDifference> differences;
  for (const auto& [column, collation] : collations_by_column(source)) {
    if (theirs.contains(column) && theirs.at(column) != collation)
      differences.push_back({"collation of column", column, "different"});
  }
  return differences;
}

}  // namespace wal2json::command::postgres
