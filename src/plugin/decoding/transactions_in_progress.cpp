// The part of Transactions that sends streamed and prepared transactions.

#include "plugin/decoding/transactions.h"

#include "plugin/server/versions.h"
#include "plugin/server/workarounds/message_order.h"
#include "plugin/server/workarounds/streamed_transactions.h"

namespace wal2json {

#if WAL2JSON_HAS_STREAMING

namespace {

// With include-empty-transaction off, the server may stream blocks that the consumer never sees.
bool consumer_has_seen(const ReorderBufferTXN* txn) {
  return txn->output_plugin_private != nullptr;
}

// A block starts and stops at the position of a change, which may be a message.
XLogRecPtr correct_position(LogicalDecodingContext* context) {
  return context->write_location = MessageOrder::true_position(context->write_location);
}

}  // namespace

// A table's description inside a streamed or prepared transaction may show DDL that is not
// committed, so it holds only there. Tables are therefore described afresh after each boundary: on
// entering the transaction, on leaving it, and at its end.
InProgressEmitter& Transactions::at_boundary() const {
  parts_.pipeline.forget_descriptions();
  return *parts_.pipeline.emitter().in_progress();
}

void Transactions::stream_start(ReorderBufferTXN* txn) {
  start_replay(txn, correct_position(parts_.context));
  repeat_own_invalidations(txn);
  mark_subtransactions_as_streamed(txn);
  enter(txn, true);
  start_is_pending_ = true;
  if (parts_.options.include_empty_transaction) send_start();
}

void Transactions::send_stream_start() {
  at_boundary().stream_start(current_, !consumer_has_seen(txn_));
  txn_->output_plugin_private = this;
}

// After a concurrent abort the server calls this outside its transaction, with no catalog access.
void Transactions::stream_stop(ReorderBufferTXN*) {
  if (std::exchange(current_.in_progress, false) && !start_is_pending_) {
    correct_position(parts_.context);
    at_boundary().stream_stop(current_);
  }
  current_.xid = InvalidTransactionId;
}

void Transactions::stream_abort(ReorderBufferTXN* txn, XLogRecPtr) {
  ReorderBufferTXN* top = txn->toptxn != nullptr ? txn->toptxn : txn;
  if (top != txn) renew_snapshot_after_abort(txn, parts_.context);
  if (!consumer_has_seen(top)) return;
  at_boundary().stream_abort({.xid = top->xid, .subxid = top != txn ? txn->xid : 0});
}

void Transactions::stream_commit(ReorderBufferTXN* txn, XLogRecPtr) {
  restore_origin(txn, parts_.context);
  if (parts_.options.include_empty_transaction) send_empty_block_if_none(txn);
  enter(txn, false);
  if (consumer_has_seen(txn)) at_boundary().stream_commit(current_);
  leave();
}

// A prepare is sent even if it is empty. Its commit may come in a later run, which could not know
// that the prepare was left out.
void Transactions::stream_prepare(ReorderBufferTXN* txn, XLogRecPtr) {
  restore_origin(txn, parts_.context);
  send_empty_block_if_none(txn);
  end_phase("stream_prepare", txn);
}

// The empty block must not carry the end position, or acknowledging it would skip what follows.
void Transactions::send_empty_block_if_none(ReorderBufferTXN* txn) {
  if (consumer_has_seen(txn)) return;
  parts_.messages.at_position(txn->first_lsn, [&] {
    enter(txn, true);
    send_stream_start();
    stream_stop(txn);
  });
}

void Transactions::begin_prepare(ReorderBufferTXN* txn) {
  start_replay(txn, txn->base_snapshot_lsn);
  enter(txn, false);
  at_boundary().begin_prepare(current_, txn->gid);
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
  at_boundary().rollback_prepared(current_, txn->gid, prepare_end_lsn);
  leave();
}

void Transactions::end_phase(std::string_view action, ReorderBufferTXN* txn) {
  enter(txn, false);
  at_boundary().end_phase(action, current_, txn->gid);
  leave();
}

#else

void Transactions::send_stream_start() {
  elog(ERROR, "this server cannot stream transactions");
}

#endif

}  // namespace wal2json
