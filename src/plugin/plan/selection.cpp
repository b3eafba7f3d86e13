#include "plugin/plan/selection.h"

#include "plugin/plan/work_tables.h"
#include "plugin/server/catalog.h"

namespace wal2json {
namespace {

std::span<const Oid> ancestry_that_matters(Relation table, const PlanTools& tools) {
  if (tools.options.partition_root || tools.publications != nullptr) {
    return read_ancestry(table);
  }
  const auto alone = temporary_array<Oid>(1);
  alone[0] = RelationGetRelid(table);
  return alone;
}

ActionSet wanted_actions(const Options& options, const Published& published) {
  ActionSet wanted = options.filters.actions;
  if (!options.include_truncate) wanted.remove(Action::kTruncate);
  // A row filter can turn an update into an insert or a delete, which is known only for each row.
  if (published.has_row_filter()) wanted.add(Action::kUpdate);
  wanted.keep_only(published.actions);
  return wanted;
}

// `pinned` are the tables whose pins count. Those of a consumer that keeps none are not for this.
Exclusion exclusion_of(std::span<const Oid> pinned, const TableName& name, const PlanTools& tools) {
  const Filters& filters = tools.options.filters;
  const auto is_filtered = [&](const TableName& each) {
    return filters.filtered_tables.matches(std::array{each.schema, each.table},
                                           filters.character_length);
  };
  const auto has_filtered_pin = [&](Oid table) {
    return std::ranges::any_of(names_of_table(table, name, tools.pins()).subspan(1), is_filtered);
  };
  if (is_filtered(name)) return Exclusion::kFiltered;
  if (filters.pins && std::ranges::any_of(pinned, has_filtered_pin)) {
    return Exclusion::kFilteredByPin;
  }
  if (!filters.selects_table(name.schema, name.table)) return Exclusion::kNotAdded;
  return is_work_table(name) && !sends_work_tables(tools.options) ? Exclusion::kWorkTable
                                                                  : Exclusion::kNone;
}

}  // namespace

Selection select_table(Relation relation, const PlanTools& tools, Dependencies& dependencies) {
  const Oid table = RelationGetRelid(relation);
  const auto ancestry = ancestry_that_matters(relation, tools);
  dependencies.on_ancestry(ancestry);
  const auto fits = [&](Oid ancestor) { return has_columns_of(table, ancestor); };
  const std::span fitting(ancestry.begin(), std::ranges::find_if_not(ancestry.subspan(1), fits));

  const Published published = tools.publications != nullptr
                                  ? tools.publications->resolve(relation, fitting, dependencies)
                                  : Published{.actions = ActionSet::all(), .as = table};
  const Oid sent_as = tools.options.partition_root ? fitting.back() : published.as;
  const TableName name = with_relation(sent_as, name_of_table);
  const auto pinned = tools.options.partition_root ? fitting : std::span(&sent_as, 1);
  const Exclusion exclusion = exclusion_of(pinned, name, tools);
  return {.actions = exclusion == Exclusion::kNone ? wanted_actions(tools.options, published)
                                                   : ActionSet(),
          .exclusion = exclusion,
          .sent_as = sent_as,
          .sent_name = name,
          .published = published,
          .ancestry = ancestry,
          .fitting_ancestry = fitting};
}

}  // namespace wal2json
