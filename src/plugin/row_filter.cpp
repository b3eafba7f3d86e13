#include "plugin/row_filter.h"

#include "plugin/catalog.h"
#include "plugin/versions.h"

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

// A filter that fails does so on every attempt, so the reader must learn which table to leave out.
void name_table_in_error(void* table) {
  const auto& name = *static_cast<const TableName*>(table);
  errcontext("running the row filter of table \"%s\".\"%s\"", name.schema.data(),
             name.table.data());
}

}  // namespace

RowFilter::RowFilter(const RowConditions& conditions, Relation published, Oid table,
                     TableName sent_name, ContextArena& arena)
    : context_(in_context(arena.context(), [&] { return make_context(published); })),
      sent_name_(sent_name) {
  Bitmapset* used = nullptr;
  for (size_t action = 0; action < conditions.size(); ++action) {
    if (conditions[action] == nullptr) continue;
    Expr* planned = expression_planner(
        reinterpret_cast<Expr*>(expand_virtual_columns(conditions[action], published)));
    pull_varattnos(reinterpret_cast<Node*>(planned), 1, &used);
    programs_[action] = in_context(arena.context(), [&] {
      return ExecInitQual(lappend(NIL, copyObjectImpl(planned)), nullptr);
    });
  }

  inputs_ = arena.make_array<Input>(static_cast<size_t>(bms_num_members(used)));
  int member = -1;
  for (Input& input : inputs_) {
    member = bms_next_member(used, member);
    const int index = member + FirstLowInvalidHeapAttributeNumber - 1;
    if (index < 0) elog(ERROR, "a row filter of relation %u reads a whole row", table);
    const AttrNumber own =
        same_attribute_in(table, TupleDescAttr(RelationGetDescr(published), index));
    input = {index, static_cast<size_t>(own - 1)};
  }
}

bool RowFilter::admits(Action action, const Tuple& row, const Tuple& old) const {
  TupleTableSlot* slot = context_->ecxt_scantuple;
  for (const Input& input : inputs_) {
    const Tuple& holder = row.is_unchanged(input.source) ? old : row;
    slot->tts_isnull[input.slot_index] = !holder.has_value(input.source);
    slot->tts_values[input.slot_index] = holder.value(input.source);
  }
  context_->ecxt_per_tuple_memory = CurrentMemoryContext;
  TableName name = sent_name_;
  ErrorContextCallback naming{error_context_stack, name_table_in_error, &name};
  error_context_stack = &naming;
  const bool admitted = ExecQual(programs_[static_cast<size_t>(action)], context_);
  error_context_stack = naming.previous;
  return admitted;
}

}  // namespace wal2json
