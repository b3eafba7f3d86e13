#include "plugin/server/workarounds/streamed_transactions.h"

#include "plugin/server/lists.h"
#include "plugin/server/versions.h"
#include "plugin/server/wal_record.h"

namespace wal2json {

TransactionId sender_of_message(const ReorderBufferTXN* top) {
#if WAL2JSON_HAS_STREAMING
  if (TransactionIdIsValid(CheckXidAlive)) return CheckXidAlive;
#endif
  return top->xid;
}

void abort_if_streamed([[maybe_unused]] const LogicalDecodingContext* context) {
#if PG_VERSION_NUM >= 160000
  const TransactionId xid = committed_xid(context->reader);
  for (ReorderBufferTXN& top : transactions_in(context->reorder->toplevel_by_lsn)) {
    if (top.xid != xid || !rbtxn_is_streamed(&top)) continue;
    context->reorder->stream_abort(context->reorder, &top, context->reader->ReadRecPtr);
    top.txn_flags &= ~RBTXN_IS_STREAMED;
    for (ReorderBufferTXN& subtransaction : transactions_in(top.subtxns)) {
      subtransaction.txn_flags &= ~RBTXN_IS_STREAMED;
    }
  }
#endif
}

#if WAL2JSON_HAS_STREAMING

namespace {

bool was_found_aborted(const ReorderBufferTXN* txn) {
#if PG_VERSION_NUM >= 180000
  return rbtxn_is_aborted(txn);
#else
  return txn->concurrent_abort;
#endif
}

}  // namespace

void mark_subtransactions_as_streamed(ReorderBufferTXN* top) {
  for (ReorderBufferTXN& subtransaction : transactions_in(top->subtxns)) {
    if (subtransaction.nentries > 0) subtransaction.txn_flags |= RBTXN_IS_STREAMED;
  }
}

void restore_origin(ReorderBufferTXN* top, const LogicalDecodingContext* context) {
  top->origin_id = XLogRecGetOrigin(context->reader);
}

void repeat_own_invalidations(const ReorderBufferTXN* top) {
  if (!rbtxn_is_streamed(top)) return;
  for (SharedInvalidationMessage& message : std::span(top->invalidations, top->ninvalidations)) {
    LocalExecuteInvalidationMessage(&message);
  }
}

void renew_snapshot_after_abort(ReorderBufferTXN* subtransaction,
                                const LogicalDecodingContext* context) {
  ReorderBufferTXN* top = subtransaction->toptxn;
  if (!was_found_aborted(subtransaction) || top->snapshot_now == nullptr) return;
  const SnapshotData* newest = newest_snapshot(context);
  // The copy is in one piece, as the server's own are. It adds the subtransactions at the next
  // block.
  auto* copy = static_cast<Snapshot>(MemoryContextAlloc(
      context->reorder->context, sizeof(SnapshotData) + newest->xcnt * sizeof(TransactionId)));
  *copy = *newest;
  copy->copied = true;
  copy->xip = reinterpret_cast<TransactionId*>(copy + 1);
  std::copy_n(newest->xip, newest->xcnt, copy->xip);
  pfree(std::exchange(top->snapshot_now, copy));
}

#endif

}  // namespace wal2json
