// wal2json_snapshot: scans a table, and feeds its rows to the stream's pipeline as inserts. It
// works a few kilobytes ahead of its caller, and no more.

#include "plugin/server/server.h"

#include "plugin/functions/arguments.h"
#include "plugin/functions/functions.h"
#include "plugin/functions/preview.h"
#include "plugin/functions/privileges.h"
#include "plugin/functions/snapshot_scope.h"
#include "plugin/functions/table_view.h"
#include "plugin/server/catalog.h"
#include "plugin/server/hash_key.h"
#include "plugin/server/read_options.h"

extern "C" {
#include "access/tableam.h"
#include "funcapi.h"
}

namespace wal2json {
namespace {

// The pipeline treats a TOAST pointer as an unchanged value, since one from the WAL cannot be
// followed. A snapshot's pointers can be, so this hides them from that check. A value's writer then
// fetches it, and a value that is not written is never fetched.
HeapTuple with_pointers_as_values(HeapTuple tuple) {
  if (!HeapTupleHasExternal(tuple)) [[likely]] {
    return tuple;
  }
  HeapTuple copy = heap_copytuple(tuple);
  copy->t_data->t_infomask &= ~HEAP_HASEXTERNAL;
  return copy;
}

class SnapshotScan {
 public:
  // `memory` is the current memory context.
  SnapshotScan(Oid table, const Options& options, MemoryContext memory)
      : memory_(memory),
        view_(table, options),
        preview_(Preview::make(options, require_hash_key(options.filters))),
        pipeline_(preview_.pipeline()),
        results_(preview_.results()),
        records_(pipeline_.traits(), pipeline_.emitter(), results_),
        scope_(decide_scope(view_.relations(), preview_)),
        parts_left_(scope_.parts) {
    pipeline_.step([this] { send_start(); });
  }

  // The next message, or null at the end.
  const text* next() {
    for (;;) {
      if (const text* message = results_.take()) return message;
      if (stopped_) return nullptr;
      in_context(memory_, [this] { return fill_results(); });
    }
  }

  void close() {
    if (scan_ != nullptr) end_part();
    view_.close();
  }

 private:
  void send_start() {
    SnapshotToken token = view_.make_token();
    token.tables = scope_.tables;
    token.partitions = scope_.partitions;
    token.is_branch = scope_.is_branch;
    const ErrorDetails no_details;
    ServerBuffer text(makeStringInfo(), no_details);
    put_token(text, token);
    records_.start(scope_.subject, text.view(), view_.lsn(), token.until.position);
  }

  bool fill_results() {
    while (!parts_left_.empty() && !results_.is_full()) {
      CHECK_FOR_INTERRUPTS();
      if (scan_ == nullptr) {
        start_part();
      } else if (table_scan_getnextslot(scan_, ForwardScanDirection, slot_)) {
        pipeline_.step([this] { send_row(); });
      } else {
        end_part();
      }
    }
    stopped_ = parts_left_.empty();
    pipeline_.step(
        [this] { stopped_ ? records_.stop(scope_.subject, rows_) : records_.close_rows(); });
    return true;
  }

  // Even a table with no rows is described, so that a consumer can create it.
  void start_part() {
    const SnapshotPart& part = parts_left_.front();
    pipeline_.step(
        [&] { pipeline_.describe_if_new(kSnapshotTransaction, *part.plan, position()); });
    if (is_partitioned(part.relation)) {
      parts_left_ = parts_left_.subspan(1);
      return;
    }
    slot_ = table_slot_create(part.relation, nullptr);
    scan_ = table_beginscan(part.relation, view_.snapshot(), 0, nullptr);
  }

  void end_part() {
    ExecDropSingleTupleTableSlot(slot_);
    table_endscan(std::exchange(scan_, nullptr));
    parts_left_ = parts_left_.subspan(1);
  }

  void send_row() {
    const SnapshotPart& part = parts_left_.front();
    HeapTuple tuple = with_pointers_as_values(ExecFetchSlotHeapTuple(slot_, false, nullptr));
    const RowChange row{part.relation, Action::kInsert, nullptr, tuple, position()};
    pipeline_.send(*part.plan, row, [this]() -> auto& {
      ++rows_;
      return records_.open_rows();
    });
  }

  Lsn position() const { return view_.lsn().value_or(InvalidXLogRecPtr); }

  MemoryContext memory_;
  TableView view_;
  Preview& preview_;
  RowPipeline& pipeline_;
  ResultQueue& results_;
  SnapshotRecords records_;
  const SnapshotScope scope_;

  std::span<const SnapshotPart> parts_left_;  // the first is being scanned, if `scan_` is set
  TableScanDesc scan_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
  uint64_t rows_ = 0;
  bool stopped_ = false;
};

// For a caller that stops early, as under LIMIT. After an error the server cleans up by itself.
void close_scan(Datum scan) {
  reinterpret_cast<SnapshotScan*>(DatumGetPointer(scan))->close();
}

ExprContext* caller_of(FunctionCallInfo fcinfo) {
  return reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)->econtext;
}

SnapshotScan* start_scan(FunctionCallInfo fcinfo, MemoryContext memory) {
  if (PG_ARGISNULL(0)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("table must not be null"));
  }
  const Options& options = read_options(
      with_option(option_list(fcinfo, 1), "actions", "insert,update,delete,truncate"), memory);
  require_publications(options.filters);
  if (!options.filters.hashed_columns.empty()) require_right_to_hash();
  auto* scan = &ContextArena(memory).make<SnapshotScan>(PG_GETARG_OID(0), options, memory);
  RegisterExprContextCallback(caller_of(fcinfo), close_scan, PointerGetDatum(scan));
  return scan;
}

}  // namespace

Datum snapshot_function(FunctionCallInfo fcinfo) {
  if (SRF_IS_FIRSTCALL()) {
    FuncCallContext* first = SRF_FIRSTCALL_INIT();
    MemoryContext memory = first->multi_call_memory_ctx;
    first->user_fctx = in_context(memory, [&] { return start_scan(fcinfo, memory); });
  }
  FuncCallContext* call = SRF_PERCALL_SETUP();
  auto* scan = static_cast<SnapshotScan*>(call->user_fctx);
  if (const text* message = scan->next()) SRF_RETURN_NEXT(call, PointerGetDatum(message));

  UnregisterExprContextCallback(caller_of(fcinfo), close_scan, PointerGetDatum(scan));
  scan->close();
  SRF_RETURN_DONE(call);
}

}  // namespace wal2json
