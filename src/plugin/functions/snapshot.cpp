// wal2json_snapshot: scans a table, and feeds its rows to the stream's pipeline as inserts. It
// works a few kilobytes ahead of its caller, and no more.

#include "plugin/server/server.h"

#include "plugin/functions/arguments.h"
#include "plugin/functions/functions.h"
#include "plugin/functions/indexed_rows.h"
#include "plugin/functions/piece.h"
#include "plugin/functions/preview.h"
#include "plugin/functions/privileges.h"
#include "plugin/functions/snapshot_scope.h"
#include "plugin/functions/table_view.h"
#include "plugin/plan/partition_bound.h"
#include "plugin/server/catalog.h"
#include "plugin/server/hash_key.h"
#include "plugin/server/read_options.h"
#include "plugin/server/sqlstate.h"
#include "plugin/server/wal_history.h"
#include "wal2json/format/fields.h"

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
  // `piece` is null for the whole table. `memory` is the current memory context.
  SnapshotScan(Oid table, const Options& options, const PieceRequest* piece, MemoryContext memory)
      : memory_(memory),
        piece_(piece),
        view_(table, options, piece == nullptr || piece->waits_for_writers),
        preview_(Preview::make(options, require_hash_key(options.filters))),
        pipeline_(preview_.pipeline()),
        results_(preview_.results()),
        records_(pipeline_.traits(), pipeline_.emitter(), results_),
        scope_(find_scope(table)),
        parts_left_(scope_.parts) {
    if (piece_ != nullptr) choose_key(options);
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
    if (is_scanning()) end_part();
    if (key_ != nullptr) key_->close();
    view_.close();
  }

 private:
  // A piece's consumer has the values for older rows from the stream. Looking for the partition
  // that has them would make a tree's copy take the square of its size.
  SnapshotScope find_scope(Oid table) {
    if (piece_ != nullptr) pipeline_.oldest_partitions().assume(table);
    return decide_scope(view_.relations(), preview_);
  }

  // A partitioned table has no rows of its own, so its piece only describes it.
  void choose_key(const Options& options) {
    Relation table = view_.relations().front();
    parts_left_ = parts_left_.first(1);
    if (piece_->columns != NIL) {
      if (is_partitioned(table)) {
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("a row must be asked of its partition"));
      }
      key_ = PieceKey::find_for_one_row(table, *parts_left_.front().plan);
      return;
    }
    if (piece_->key == nullptr && fits_in_piece(table, *piece_)) return;
    if (!is_partitioned(table)) key_ = PieceKey::find(table, *parts_left_.front().plan, options);
    if (piece_->key == nullptr || (key_ != nullptr && strcmp(piece_->key, key_->name()) == 0))
      return;
    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("the table no longer has the key that it was cut by"));
  }

  void send_piece_start() {
    const Plan& plan = *parts_left_.front().plan;
    Buffer& out = results_.open();
    out.put(R"({"action":"piece",)");
    put_named_table(out, {plan.sent_name, plan.sent_as});
    out.put(R"(,"until":)");
    put_lsn_string(out, end_of_visible_commits());
    if (plan.sent_as != plan.relation && print_condition(plan, pipeline_.writers())) {
      out.put(R"(,"has_fixed_range":true)");
    }
    if (plan.row_filter != nullptr) out.put(R"(,"has_row_filter":true)");
    if (key_ != nullptr && piece_->columns == NIL) key_->put_description(out);
    out.put('}');
    results_.close_and_flush();
  }

  // A piece ends only at a row that it has sent, since the key of any other must not be told. So it
  // may send nothing for long. A notice is not buffered, and shows that the server is alive.
  void follow_piece(bool has_sent_row) {
    const bool is_late = is_time_up();
    is_overdue_ |= is_late;
    if (key_ != nullptr && has_sent_row &&
        (is_overdue_ || results_.total_size() >= size_before_rows_ + piece_->size)) {
      pipeline_.step([this] { cut_piece(); });
      end_part();
    } else if (is_late) {
      ereport(INFO, errcode(sqlstate_of(kStillReadingSqlstate)), errmsg("still reading the table"));
      start_time_ = GetCurrentTimestamp();
    }
  }

  bool is_time_up() {
    constexpr uint64_t kRowsBetweenLooks = 128;
    constexpr int kLongestMs = 2000;
    return ++rows_read_ % kRowsBetweenLooks == 0 &&
           TimestampDifferenceExceeds(start_time_, GetCurrentTimestamp(), kLongestMs);
  }

  void cut_piece() {
    records_.close_rows();
    Buffer& out = results_.open();
    out.put(R"({"action":"piece_cut","after":)");
    key_->put_values(out, row_, RelationGetDescr(parts_left_.front().relation));
    out.put('}');
    results_.close_and_flush();
  }

  void send_start() {
    SnapshotToken token = view_.make_token();
    token.tables = scope_.tables;
    token.partitions = scope_.partitions;
    token.is_branch = scope_.is_branch;
    const ErrorDetails no_details;
    ServerBuffer text(makeStringInfo(), no_details);
    put_token(text, token);
    if (piece_ != nullptr) send_piece_start();
    records_.start(scope_.subject, text.view(), view_.lsn(), token.until.position);
  }

  bool fill_results() {
    while (!parts_left_.empty() && !results_.is_full()) {
      CHECK_FOR_INTERRUPTS();
      if (!is_scanning()) {
        start_part();
      } else if (!read_row()) {
        end_part();
      } else {
        const auto rows_before = rows_;
        pipeline_.step([this] { send_row(); });
        if (piece_ != nullptr) follow_piece(rows_ != rows_before);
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
    if (is_partitioned(piece_ != nullptr ? view_.relations().front() : part.relation)) {
      parts_left_ = parts_left_.subspan(1);
      return;
    }
    size_before_rows_ = results_.total_size();
    if (key_ != nullptr) {
      IndexScanDesc scan = key_->begin_scan(part.relation, view_.snapshot(), *piece_);
      indexed_rows_ =
          &ContextArena(memory_).make<IndexedRows>(part.relation, scan, view_.snapshot());
    } else {
      slot_ = table_slot_create(part.relation, nullptr);
      scan_ = table_beginscan(part.relation, view_.snapshot(), 0, nullptr);
    }
  }

  bool is_scanning() const { return scan_ != nullptr || indexed_rows_ != nullptr; }

  bool read_row() {
    if (indexed_rows_ == nullptr) return table_scan_getnextslot(scan_, ForwardScanDirection, slot_);
    row_ = indexed_rows_->next();
    return row_ != nullptr;
  }

  void end_part() {
    if (indexed_rows_ != nullptr) {
      std::exchange(indexed_rows_, nullptr)->close();
    } else {
      ExecDropSingleTupleTableSlot(slot_);
      table_endscan(std::exchange(scan_, nullptr));
    }
    parts_left_ = parts_left_.subspan(1);
  }

  void send_row() {
    const SnapshotPart& part = parts_left_.front();
    HeapTuple tuple = with_pointers_as_values(
        row_ != nullptr ? row_ : ExecFetchSlotHeapTuple(slot_, false, nullptr));
    const RowChange row{part.relation, Action::kInsert, nullptr, tuple, position()};
    pipeline_.send(*part.plan, row, [this]() -> auto& {
      ++rows_;
      return records_.open_rows();
    });
  }

  Lsn position() const { return view_.lsn().value_or(InvalidXLogRecPtr); }

  MemoryContext memory_;
  const PieceRequest* piece_;
  TableView view_;
  Preview& preview_;
  RowPipeline& pipeline_;
  ResultQueue& results_;
  SnapshotRecords records_;
  const SnapshotScope scope_;

  std::span<const SnapshotPart> parts_left_;  // the first is the one that is being scanned
  TableScanDesc scan_ = nullptr;
  TupleTableSlot* slot_ = nullptr;
  uint64_t rows_ = 0;
  bool stopped_ = false;

  // These are for a piece.
  PieceKey* key_ = nullptr;
  IndexedRows* indexed_rows_ = nullptr;
  HeapTuple row_ = nullptr;
  TimestampTz start_time_ = GetCurrentTimestamp();
  size_t size_before_rows_ = 0;
  uint64_t rows_read_ = 0;
  bool is_overdue_ = false;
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
  List* given = option_list(fcinfo, 1);
  const PieceRequest* piece = PieceRequest::take_from(&given);
  const Options& options =
      read_options(with_option(given, "actions", "insert,update,delete,truncate"), memory);
  require_publications(options.filters);
  if (!options.filters.hashed_columns.empty()) require_right_to_hash();
  auto* scan = &ContextArena(memory).make<SnapshotScan>(PG_GETARG_OID(0), options, piece, memory);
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
