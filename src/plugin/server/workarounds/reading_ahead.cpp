#include "plugin/server/workarounds/reading_ahead.h"

#include "plugin/server/lists.h"
#include "plugin/server/versions.h"

extern "C" {
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace wal2json {
namespace {

// The server counts the catalog rows that a subtransaction wrote for its top transaction.
bool has_changed_catalog(const ReorderBufferTXN& txn) {
  return txn.ntuplecids > 0 || rbtxn_has_catalog_changes(&txn);
}

// A slot keeps the catalog only for what is still to be replayed, and a run reads older WAL too.
// Past the acknowledged position, an old xmin means only that the catalog has not changed since.
bool may_have_been_vacuumed(const LogicalDecodingContext* context, const SnapshotData& snapshot) {
  return SnapBuildXactNeedsSkip(context->snapshot_builder, context->reader->ReadRecPtr) &&
         TransactionIdPrecedes(snapshot.xmin, context->slot->data.catalog_xmin);
}

}  // namespace

std::optional<SnapshotId> catalog_of_record(const LogicalDecodingContext* context) {
  if (SnapBuildCurrentState(context->snapshot_builder) != SNAPBUILD_CONSISTENT) return std::nullopt;
  const SnapshotData& snapshot = *newest_snapshot(context);
  if (may_have_been_vacuumed(context, snapshot)) return std::nullopt;
  return SnapshotId(snapshot);
}

bool may_have_changed_catalog(const LogicalDecodingContext* context) {
  ReorderBuffer* reorder = context->reorder;
  const TransactionId xid = XLogRecGetXid(context->reader);
  // This also leaves the transaction in by_txn_last_txn.
  if (ReorderBufferXidHasCatalogChanges(reorder, xid)) return true;
#if PG_VERSION_NUM >= 140000
  const ReorderBufferTXN* txn = reorder->by_txn_last_txn;
  if (txn == nullptr || txn->xid != xid) return true;
  return has_changed_catalog(txn->toptxn != nullptr ? *txn->toptxn : *txn);
#else
  // Until the commit, the WAL does not say whose subtransaction this is. It can be any older one's.
  constexpr int kMostToLookThrough = 200;
  int count = 0;
  for (const ReorderBufferTXN& open : transactions_in(reorder->toplevel_by_lsn)) {
    if (++count > kMostToLookThrough) return true;
    if (has_changed_catalog(open) && TransactionIdPrecedesOrEquals(open.xid, xid)) return true;
  }
  return false;
#endif
}

// As in a replay, the transaction is always aborted: there is nothing to commit.
void read_catalog_of_record(const LogicalDecodingContext* context, CatalogTimeline& timeline,
                            void (*read)(void*), void* argument) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const bool in_query = IsTransactionOrTransactionBlock();
  const int outer_level = GetCurrentTransactionNestLevel();
  SetupHistoricSnapshot(newest_snapshot(context), nullptr);
  PG_TRY();
  {
    if (in_query) {
      BeginInternalSubTransaction(nullptr);
    } else {
      StartTransactionCommand();
    }
    timeline.start_at(context->reader->ReadRecPtr);
    MemoryContextSwitchTo(CurTransactionContext);
    read(argument);
  }
  PG_FINALLY();
  {
    TeardownHistoricSnapshot(false);
    if (GetCurrentTransactionNestLevel() > outer_level) {
      AbortCurrentTransaction();
      if (in_query) RollbackAndReleaseCurrentSubTransaction();
    }
    CurrentResourceOwner = owner;
    MemoryContextSwitchTo(memory);
  }
  PG_END_TRY();
}

}  // namespace wal2json
