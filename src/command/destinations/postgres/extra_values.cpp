#include "command/destinations/postgres/extra_values.h"

#include <ranges>

namespace wal2json::command::postgres {

std::string has_extra_value(const TargetTable& table, const Relation& relation) {
  std::string condition = "false";
  for (const Relation::Column& column : relation.columns) {
    if (!column.is_computed &&
        std::ranges::count(std::views::values(table.columns), column.name) == 0)
      condition += fmt::format(" OR num_nonnulls(t.{}) > 0", in_quotes(column.name));
  }
  return '(' + condition + ')';
}

void save_extra_values(Context& context, Oid table, const std::string& condition) {
  Target& target = context.target;
  const Relation relation = Relation::get(target, context.tables.at(table).name);
  const std::string rows = relation.alone() + " t";
  const std::string wanted =
      fmt::format("{} AND {}", has_extra_value(context.tables.at(table), relation), condition);
  if (!has_rows(target, rows, wanted)) return;
  const TableName spare = target.spare_name(relation.name);
  target.write(
      fmt::format("CREATE TABLE {} AS SELECT * FROM {} WHERE {}", spare.label(), rows, wanted));
  warn(
      fmt::format("the source has rewritten {} so that its rows cannot be told by a key, and the "
                  "values of the target's own columns are now in {}",
                  relation.name.label(), spare.label()));
}

}  // namespace wal2json::command::postgres
