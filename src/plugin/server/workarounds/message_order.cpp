#include "plugin/server/workarounds/message_order.h"

#include "plugin/server/lists.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

// The server's function for this is private, and so is the type of its table's entries.
ReorderBufferTXN* find_transaction(const ReorderBuffer* buffer, TransactionId xid) {
  struct Entry {
    TransactionId xid;
    ReorderBufferTXN* txn;
  };
  const auto* entry = static_cast<Entry*>(hash_search(buffer->by_txn, &xid, HASH_FIND, nullptr));
  return entry != nullptr ? entry->txn : nullptr;
}

// A transaction from before the slot's horizon is never sent, and its outcome may be forgotten.
bool may_abort(TransactionId xid, const LogicalDecodingContext* context) {
  return TransactionIdIsNormal(xid) &&
         TransactionIdFollowsOrEquals(xid, context->slot->data.catalog_xmin) &&
         !TransactionIdDidCommit(xid);
}

}  // namespace

// Where nothing can be lost the server's order stays, so that it is the same as without streaming.
void MessageOrder::separate_from_last_message(const LogicalDecodingContext* context) {
  XLogReaderState* record = context->reader;
  const TransactionId xid = XLogRecGetXid(record);
  const TransactionId sender =
      std::exchange(last_sender_, is_message(record) ? xid : InvalidTransactionId);
  if (!TransactionIdIsValid(sender) || sender == xid) return;

  ReorderBufferTXN* txn = find_transaction(context->reorder, sender);
  if (txn == nullptr) return;
  const LinkedItems<ReorderBufferChange, &ReorderBufferChange::node> changes(txn->changes);
  if (changes.empty()) return;
  ReorderBufferChange& last = changes.back();
  if (last.action == REORDER_BUFFER_CHANGE_MESSAGE && last.lsn == record->ReadRecPtr &&
      may_abort(xid, context)) {
    --last.lsn;
  }
}

}  // namespace wal2json
