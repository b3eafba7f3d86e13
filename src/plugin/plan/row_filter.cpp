#include "plugin/plan/row_filter.h"

#include "plugin/server/catalog.h"
#include "plugin/server/versions.h"
#include "plugin/server/workarounds/abort_checks.h"

extern "C" {
#include "access/sysattr.h"
#include "optimizer/optimizer.h"
}

namespace wal2json {
namespace {

// Its slot always holds a row: admits() overwrites the columns that the conditions read.
ExprContext* make_context(Relation relation) {
  auto* context = makeNode(ExprContext);
  context->ecxt_per_query_memory = CurrentMemoryContext;
  context->ecxt_scantuple = ExecStoreAllNullTuple(
      MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(relation)), &TTSOpsVirtual));
  return context;
}

void add_table_to_error(void* table) {
  const auto& name = *static_cast<const TableName*>(table);
  errcontext("running the row filter of table \"%s\".\"%s\"", name.schema.data(),
             name.table.data());
}

// A filter that fails does so on every attempt, so the consumer must learn which table to leave
// out.
template <typename Work>
auto naming_in_errors(TableName table, Work work) {
  ErrorContextCallback naming{error_context_stack, add_table_to_error, &table};
  error_context_stack = &naming;
  const auto result = work();
  error_context_stack = naming.previous;
  return result;
}

}  // namespace

RowFilter::RowFilter(const RowConditions& conditions, Relation published, const Plan& plan,
                     ContextArena& arena)
    : context_(in_context(arena.context(), [&] { return make_context(published); })),
      sent_name_(plan.shown_sent_name) {
  const Bitmapset* used =
      naming_in_errors(sent_name_, [&] { return compile(conditions, published, arena.context()); });
  inputs_ = arena.make_array<Input>(static_cast<size_t>(bms_num_members(used)));
  int member = -1;
  for (Input& input : inputs_) {
    member = bms_next_member(used, member);
    const int index = member + FirstLowInvalidHeapAttributeNumber - 1;
    if (index < 0) elog(ERROR, "a row filter of relation %u reads a whole row", plan.relation);
    const AttrNumber own =
        same_attribute_in(plan.relation, TupleDescAttr(RelationGetDescr(published), index));
    input = {index, static_cast<size_t>(own - 1)};
    reads_withheld_ |= plan.treatments[input.source] != Treatment::kSend;
  }
}

// Returns the columns that the conditions read.
Bitmapset* RowFilter::compile(const RowConditions& conditions, Relation published,
                              MemoryContext memory) {
  Bitmapset* used = nullptr;
  for (size_t action = 0; action < conditions.size(); ++action) {
    if (conditions[action] == nullptr) continue;
    Expr* planned = expression_planner(
        reinterpret_cast<Expr*>(expand_virtual_columns(conditions[action], published)));
    pull_varattnos(reinterpret_cast<Node*>(planned), 1, &used);
    programs_[action] = in_context(
        memory, [&] { return ExecInitQual(lappend(NIL, copyObjectImpl(planned)), nullptr); });
  }
  return used;
}

bool RowFilter::admits(Action action, const Tuple& row, const Tuple& old) const {
  TupleTableSlot* slot = context_->ecxt_scantuple;
  for (const Input& input : inputs_) {
    const Tuple& holder = row.is_unchanged(input.source) ? old : row;
    slot->tts_isnull[input.slot_index] = !holder.has_value(input.source);
    slot->tts_values[input.slot_index] = holder.value(input.source);
  }
  context_->ecxt_per_tuple_memory = CurrentMemoryContext;
  ExprState* program = programs_[static_cast<size_t>(action)];
  bool admitted = false;
  // A row filter may use only built-in types and functions.
  without_abort_checks([&] {
    admitted = naming_in_errors(sent_name_, [&] {
      return reads_withheld_ ? run_without_quoting_values(program) : ExecQual(program, context_);
    });
  });
  return admitted;
}

// The server's message about a bad value tends to quote it.
bool RowFilter::run_without_quoting_values(ExprState* program) const {
  MemoryContext memory = CurrentMemoryContext;
  volatile bool admitted = false;
  PG_TRY();
  { admitted = ExecQual(program, context_); }
  PG_CATCH();
  {
    const int sqlstate = geterrcode();
    if (ERRCODE_TO_CATEGORY(sqlstate) != ERRCODE_DATA_EXCEPTION) PG_RE_THROW();
    MemoryContextSwitchTo(memory);
    FlushErrorState();
    ereport(ERROR, errcode(sqlstate), errmsg("row filter failed on a value"),
            errdetail(
                "The server's own message is left out, since the filter reads a withheld column."));
  }
  PG_END_TRY();
  return admitted;
}

}  // namespace wal2json
