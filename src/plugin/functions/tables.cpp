// wal2json_tables: a row for each table whose rows the stream would send, taken from its plan.

#include "plugin/server/server.h"

#include "plugin/functions/arguments.h"
#include "plugin/functions/functions.h"
#include "plugin/functions/preview.h"
#include "plugin/functions/privileges.h"
#include "plugin/functions/relations.h"
#include "plugin/functions/result_table.h"
#include "plugin/server/catalog.h"
#include "plugin/server/hash_key.h"
#include "plugin/server/read_options.h"

extern "C" {
#include "nodes/makefuncs.h"
#include "nodes/plannodes.h"
#include "utils/ruleutils.h"
}

namespace wal2json {
namespace {

// `first` is the number that stands for the table's first column.
template <typename Number>
Field column_names(Relation table, std::span<const Number> numbers, int first) {
  const auto names = temporary_array<Datum>(numbers.size());
  std::ranges::transform(numbers, names.begin(), [&](int number) {
    return CStringGetTextDatum(
        NameStr(TupleDescAttr(RelationGetDescr(table), number - first)->attname));
  });
  return PointerGetDatum(construct_array(names.data(), static_cast<int>(names.size()), TEXTOID, -1,
                                         false, TYPALIGN_INT));
}

// For printing an expression. The server's own list of a table's names would wait for its lock.
List* names_in(Relation table) {
  List* columns = NIL;
  for (int index = 0; index < RelationGetNumberOfAttributes(table); ++index) {
    const char* name = NameStr(TupleDescAttr(RelationGetDescr(table), index)->attname);
    columns = lappend(columns, makeString(pstrdup(name)));
  }
  RangeTblEntry* stand_in = makeNode(RangeTblEntry);
  stand_in->rtekind = RTE_VALUES;
  stand_in->eref = makeAlias(RelationGetRelationName(table), columns);
  PlannedStmt* statement = makeNode(PlannedStmt);
  statement->rtable = lappend(NIL, stand_in);
  return deparse_context_for_plan_tree(statement, lappend(NIL, stand_in->eref->aliasname));
}

Field row_filter_of(const Published& published) {
  Node* condition = published.conditions[static_cast<size_t>(Action::kInsert)];
  if (condition == nullptr) return std::nullopt;
  List* alternatives = castNode(BoolExpr, condition)->args;
  if (list_length(alternatives) == 1) condition = static_cast<Node*>(linitial(alternatives));
  List* names = with_relation(published.as, names_in);
  return text_field(deparse_expression(condition, names, false, false));
}

Field estimated_rows(Relation table) {
  const float4 rows = table->rd_rel->reltuples;
  return rows < 0 ? std::nullopt : Field(Int64GetDatum(static_cast<int64>(rows)));
}

void add_table(ResultTable& result, Relation table, Preview& preview) {
  const Plan& plan = preview.plan_of(table);
  if (plan.actions.empty()) return;
  const Identity identity = plan.identity.kind;
  const auto key =
      identity == Identity::kKey ? read_keys(table).identity : std::span<const AttrNumber>();
  result.add({ObjectIdGetDatum(plan.relation), text_field(plan.sent_name.schema),
              text_field(plan.sent_name.table),
              text_field(name_of(identity == Identity::kNone ? ReplicaIdentity::kNothing
                                                             : replica_identity_of(table))),
              column_names(table, key, 1), column_names(table, plan.sources, 0),
              row_filter_of(preview.selection_of(table).published), estimated_rows(table)});
}

// The report of a hashed column's pin has the key's fingerprint.
std::string_view key_for_pins(const Filters& filters) {
  if (!filters.pins || filters.hashed_columns.empty()) return {};
  require_right_to_hash();
  return require_hash_key(filters);
}

// Partitioned and unlogged tables have had no plan, though rows can come under their names later.
void report_remaining_pins(Preview& preview) {
  NameGuard* guard = preview.pipeline().name_guard();
  if (guard == nullptr || !guard->consumer_keeps_pins()) return;
  for (const Oid table : read_user_relations()) {
    CHECK_FOR_INTERRUPTS();
    const bool had_plan = get_rel_relkind(table) == RELKIND_RELATION && is_decoded_table(table);
    if (!had_plan) guard->pin_names(table, nullptr);
  }
}

}  // namespace

Datum tables_function(FunctionCallInfo fcinfo) {
  ResultTable result(fcinfo);
  const Options& options = read_options(option_list(fcinfo, 0), CurrentMemoryContext);
  require_publications(options.filters);
  Preview& preview = Preview::make(options, key_for_pins(options.filters));
  for_each_relation(read_decoded_tables(), [&](Relation table) {
    if (!is_partitioned(table)) preview.pipeline().step([&] { add_table(result, table, preview); });
  });
  report_remaining_pins(preview);
  return 0;
}

}  // namespace wal2json
