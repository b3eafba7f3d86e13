// Streamed and prepared transactions. An R record inside one holds only there, so the reader's
// descriptions are forgotten on the way into such a transaction, on the way out, and at its end.

#include "plugin/transactions.h"

#include "plugin/lists.h"
#include "plugin/versions.h"
#include "plugin/wal_record.h"

namespace wal2json {

#if WAL2JSON_HAS_STREAMING

namespace {

// With include-empty-transaction off, the server may stream blocks that the reader never sees.
bool reader_has_seen(const ReorderBufferTXN* txn) {
  return txn->output_plugin_private != nullptr;
}

// The server reports the abort of a subtransaction only if it has this mark, which it gives to
// those with changes in memory after a block. One that it read back from disk in several pieces has
// none by then, so the reader would keep rows that were rolled back.
void mark_subtransactions_as_streamed(ReorderBufferTXN* top) {
  for (ReorderBufferTXN& subtransaction : transactions_in(top->subtxns)) {
    if (subtransaction.nentries > 0) subtransaction.txn_flags |= RBTXN_IS_STREAMED;
  }
}

// Each block overwrites a transaction's origin with that of its first change, and a message or a
// change to the catalog has none. The record being decoded is the commit or the prepare.
void restore_origin(ReorderBufferTXN* txn, const LogicalDecodingContext* context) {
  txn->origin_id = XLogRecGetOrigin(context->reader);
}

// Since its last block, other transactions have filled the caches from a catalog without this one's
// DDL. The server leaves them so, which would give old names, and drop newly published rows.
void repeat_invalidations(const ReorderBufferTXN* txn) {
  if (!rbtxn_is_streamed(txn)) return;
  for (SharedInvalidationMessage& message : std::span(txn->invalidations, txn->ninvalidations)) {
    LocalExecuteInvalidationMessage(&message);
  }
}

// When the server finds in the middle of a block that a subtransaction has aborted, it discards the
// rest of the block, and with it the catalog snapshots that other transactions had queued there.
// The top transaction would go on with an old catalog, and lose columns or fail for good.
void renew_snapshot(ReorderBufferTXN* top, const LogicalDecodingContext* context) {
  if (top->snapshot_now == nullptr) return;
  const SnapshotData* newest = newest_snapshot(context);
  // In one piece, as the server's own copies are. It adds the subtransactions at the next block.
  auto* copy = static_cast<Snapshot>(MemoryContextAlloc(
      context->reorder->context, sizeof(SnapshotData) + newest->xcnt * sizeof(TransactionId)));
  *copy = *newest;
  copy->copied = true;
  copy->xip = reinterpret_cast<TransactionId*>(copy + 1);
  std::copy_n(newest->xip, newest->xcnt, copy->xip);
  pfree(std::exchange(top->snapshot_now, copy));
}

}  // namespace

void Transactions::stream_start(ReorderBufferTXN* txn) {
  parts_.timeline.start_at(parts_.context->write_location);
  repeat_invalidations(txn);
  mark_subtransactions_as_streamed(txn);
  enter(txn, true);
  start_is_owed_ = true;
  if (parts_.options.include_empty_transaction) send_start();
}

void Transactions::send_stream_start() {
  format3().stream_start(current_, !reader_has_seen(txn_));
  txn_->output_plugin_private = this;
  parts_.announcements.forget();
}

// After a concurrent abort the server calls this outside its transaction, with no catalog access.
void Transactions::stream_stop(ReorderBufferTXN*) {
  if (!std::exchange(current_.in_progress, false) || start_is_owed_) return;
  format3().stream_stop(current_);
  parts_.announcements.forget();
}

void Transactions::stream_abort(ReorderBufferTXN* txn, XLogRecPtr) {
  ReorderBufferTXN* top = txn->toptxn != nullptr ? txn->toptxn : txn;
  if (top != txn && was_found_aborted(txn)) renew_snapshot(top, parts_.context);
  if (!reader_has_seen(top)) return;
  format3().stream_abort({.xid = top->xid, .subxid = top != txn ? txn->xid : 0});
  parts_.announcements.forget();
}

void Transactions::stream_commit(ReorderBufferTXN* txn, XLogRecPtr) {
  restore_origin(txn, parts_.context);
  if (parts_.options.include_empty_transaction) introduce_if_unseen(txn);
  enter(txn, false);
  if (reader_has_seen(txn)) {
    format3().stream_commit(current_);
    parts_.announcements.forget();
  }
  leave();
}

// A prepare is sent even if it is empty: its commit may come in a later run, which cannot know.
void Transactions::stream_prepare(ReorderBufferTXN* txn, XLogRecPtr) {
  restore_origin(txn, parts_.context);
  introduce_if_unseen(txn);
  end_phase("stream_prepare", txn);
}

// The empty block must not carry the end position, or acknowledging it would skip what follows.
void Transactions::introduce_if_unseen(ReorderBufferTXN* txn) {
  if (reader_has_seen(txn)) return;
  parts_.outbox.at_position(txn->first_lsn, [&] {
    enter(txn, true);
    send_stream_start();
    stream_stop(txn);
  });
}

void Transactions::begin_prepare(ReorderBufferTXN* txn) {
  parts_.timeline.start_at(txn->base_snapshot_lsn);
  enter(txn, false);
  format3().begin_prepare(current_, txn->gid);
  parts_.announcements.forget();
}

void Transactions::prepare(ReorderBufferTXN* txn, XLogRecPtr) {
  end_phase("prepare", txn);
}

void Transactions::commit_prepared(ReorderBufferTXN* txn, XLogRecPtr) {
  end_phase("commit_prepared", txn);
}

void Transactions::rollback_prepared(ReorderBufferTXN* txn, XLogRecPtr prepare_end_lsn,
                                     TimestampTz) {
  enter(txn, false);
  format3().rollback_prepared(current_, txn->gid, prepare_end_lsn);
  parts_.announcements.forget();
  leave();
}

// From 16 the server takes it for granted that a transaction which it skips was never streamed.
void Transactions::abort_if_streamed() {
  if (kServerAbortsSkippedStreams) return;
  LogicalDecodingContext* context = parts_.context;
  const TransactionId xid = committed_xid(context->reader);
  for (ReorderBufferTXN& top : transactions_in(context->reorder->toplevel_by_lsn)) {
    if (top.xid != xid || !rbtxn_is_streamed(&top)) continue;
    context->reorder->stream_abort(context->reorder, &top, context->reader->ReadRecPtr);
    top.txn_flags &= ~RBTXN_IS_STREAMED;
    for (ReorderBufferTXN& each : transactions_in(top.subtxns))
      each.txn_flags &= ~RBTXN_IS_STREAMED;
  }
}

void Transactions::end_phase(std::string_view action, ReorderBufferTXN* txn) {
  enter(txn, false);
  format3().end_phase(action, current_, txn->gid);
  parts_.announcements.forget();
  leave();
}

#else

void Transactions::abort_if_streamed() {}

void Transactions::send_stream_start() {
  elog(ERROR, "this server cannot stream transactions");
}

#endif

}  // namespace wal2json
