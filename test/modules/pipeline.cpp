// A source of rows other than decoding: it feeds the plugin's pipeline with tuples that SQL made.

#include "plugin/server/server.h"

#include "plugin/rows/row_pipeline.h"
#include "plugin/server/read_options.h"

namespace wal2json {
namespace {

// Joins all records, each with a line break after it.
class Lines final : public Sink {
 public:
  explicit Lines(const ErrorDetails& errors) : text_(makeStringInfo(), errors) {}

  Buffer& open() override { return text_; }
  void close() override { text_.put('\n'); }
  void close_and_flush() override { close(); }
  void flush() override {}

  text* result() const {
    return cstring_to_text_with_len(text_.view().data(), static_cast<int>(text_.size()));
  }

 private:
  ServerBuffer text_;
};

HeapTuple tuple_in(FunctionCallInfo fcinfo, int argument) {
  if (PG_ARGISNULL(argument)) return nullptr;
  auto* tuple = static_cast<HeapTuple>(palloc0(sizeof(HeapTupleData)));
  tuple->t_data = reinterpret_cast<HeapTupleHeader>(PG_DETOAST_DATUM(PG_GETARG_DATUM(argument)));
  tuple->t_len = HeapTupleHeaderGetDatumLength(tuple->t_data);
  return tuple;
}

text* send_row(RowChange row, MemoryContext memory) {
  ContextArena arena(memory);
  auto& errors = arena.make<ErrorDetails>();
  auto& lines = arena.make<Lines>(errors);
  auto& pipeline = arena.make<RowPipeline>(read_options(NIL, memory), lines, errors, memory);
  const Transaction transaction{.xid = 7, .timestamp = "\"noon\""};
  pipeline.step([&] {
    pipeline.emitter().begin(transaction);
    const Plan& plan = pipeline.current_plan(RelationGetRelid(row.relation));
    if (plan.actions.contains(row.action)) {
      pipeline.send(plan, row, [&]() -> auto& { return transaction; });
    }
    pipeline.emitter().commit(transaction);
  });
  return lines.result();
}

}  // namespace
}  // namespace wal2json

extern "C" {

// send_row(old anyelement, new anyelement, position pg_lsn), under the options in wal2json.options.
// The rows are of a table's row type, and the one that is null decides the action.
PG_FUNCTION_INFO_V1(send_row);
Datum send_row(PG_FUNCTION_ARGS) {
  using wal2json::Action;
  const Action action = PG_ARGISNULL(0)   ? Action::kInsert
                        : PG_ARGISNULL(1) ? Action::kDelete
                                          : Action::kUpdate;
  Relation table =
      table_open(get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, 0)), AccessShareLock);
  text* records = wal2json::send_row({table, action, wal2json::tuple_in(fcinfo, 0),
                                      wal2json::tuple_in(fcinfo, 1), PG_GETARG_DATUM(2)},
                                     CurrentMemoryContext);
  table_close(table, AccessShareLock);
  PG_RETURN_TEXT_P(records);
}
}
