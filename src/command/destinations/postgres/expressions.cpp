#include "command/destinations/postgres/expressions.h"

#include <ranges>

#include "command/destinations/postgres/unsent_columns.h"

namespace wal2json::command::postgres {
namespace {

bool is_generated(const Column& column) {
  return column.generated == Column::Generated::kStored;
}

void follow_expressions(Context& context, Oid oid) {
  Target& target = context.target;
  const TargetTable& table = context.tables.at(oid);
  for (const Column& column : table.schema.columns | std::views::filter(is_generated)) {
    const std::string present = expression_of(target, table.name, column.name);
    const std::string expression = context.source.computation(table.schema, column);
    if (present.empty() || present == expression) continue;
    if (set_expression(target, table.name, column.name, expression) || context.is_parent(table))
      continue;
    target.write(fmt::format("ALTER TABLE {} ALTER {} DROP EXPRESSION", table.name.label(),
                             in_quotes(column.name)));
    context.tables.edit(oid);  // so that it is mapped anew
    warn(
        fmt::format("column {} of {} now takes the source's values, and is not generated in the "
                    "target",
                    in_quotes(column.name), table.name.label()));
  }
}

}  // namespace

void follow_computations(Context& context, Oid oid) {
  constexpr int kFirstMajorThatAltersThem = 17;
  const TargetTable* table = &context.tables.at(oid);
  if (table->computed.empty() && std::ranges::none_of(table->schema.columns, is_generated)) return;
  if (context.source.sql().major() < kFirstMajorThatAltersThem) return;
  // A parent has no rows to tell by, and gives its expressions to new partitions.
  for (std::set<Oid> seen; table != nullptr && table->left_at == 0 && seen.insert(oid).second;) {
    follow_unsent_expressions(context, oid);
    follow_expressions(context, oid);
    oid = table->attachment.parent;
    table = table->is_partition ? context.tables.find(oid) : nullptr;
  }
}

}  // namespace wal2json::command::postgres
