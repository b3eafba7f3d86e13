#include "plugin/functions/table_view.h"

#include "plugin/functions/wait_for_writers.h"
#include "plugin/plan/type_describer.h"
#include "plugin/server/catalog.h"
#include "plugin/server/fingerprints.h"
#include "plugin/server/memory.h"
#include "plugin/server/versions.h"
#include "plugin/server/wal_history.h"

extern "C" {
#include "access/relation.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
}

namespace wal2json {
namespace {

Snapshot register_latest_snapshot() {
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  AcceptInvalidationMessages();  // so that the caches are no older than it
  return snapshot;
}

// Only the lock on the table keeps its columns' types from being dropped while they are read.
bool has_altered_composite(Oid table, Snapshot earlier, Snapshot later) {
  Dependencies unwatched;
  TypeDescriber types(unwatched);
  scan_columns(table, [&](const FormData_pg_attribute& column) {
    types.describe(column.atttypid, column.atttypmod);
  });
  return std::ranges::any_of(types.composites(), [&](Oid composite) {
    return fingerprint_of_table_in(composite, earlier) != fingerprint_of_table_in(composite, later);
  });
}

// The snapshot would show changes that the stream sends again, or that are never committed.
void refuse_own_changes(Relation relation) {
  if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
      !CheckRelationLockedByMe(relation, RowExclusiveLock, true)) {
    return;
  }
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("cannot take a snapshot of table \"%s\" in a transaction that has changed it",
                 RelationGetRelationName(relation)),
          errhint("Commit first."));
}

// A standby cannot tell transactions from savepoints, and lists both as the latter. No snapshot
// lists the transaction that took it.
std::span<const uint32_t> distances_of_running(Snapshot snapshot, TransactionId next_xid) {
  const auto running = snapshot->takenDuringRecovery
                           ? std::span(snapshot->subxip, static_cast<size_t>(snapshot->subxcnt))
                           : std::span(snapshot->xip, snapshot->xcnt);
  const auto distances = temporary_array<uint32_t>(running.size() + 1);
  size_t count = 0;
  const auto add = [&](TransactionId xid) {
    if (TransactionIdIsValid(xid) && TransactionIdPrecedes(xid, next_xid)) {
      distances[count++] = next_xid - xid;
    }
  };
  std::ranges::for_each(running, add);
  add(GetTopTransactionIdIfAny());
  std::ranges::sort(distances.first(count));
  return distances.first(count);
}

}  // namespace

TableView::TableView(Oid table, const Options& options, bool waits)
    : follows_schema_(options.follows_schema),
      waits_(waits || options.include_change_id),
      tree_(lock_and_take_snapshot(table)),
      relations_(temporary_array<Relation>(tree_.members().size())) {
  if (!relation_exists(table)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("relation with OID %u does not exist", table));
  }
  if (IsolationUsesXactSnapshot()) use_snapshot_of_transaction();
  std::ranges::transform(tree_.members(), relations_.begin(),
                         [](Oid member) { return relation_open(member, NoLock); });
  std::ranges::for_each(relations_, refuse_own_changes);
}

// The order guarantees that the snapshot sees every commit before `lsn_`: read the position, wait
// for the tables' writers, lock the tables, and only then take the snapshot. The locks do not keep
// a partition from being attached, so it starts again if the snapshot shows other tables than those
// that were waited for.
TableTree TableView::lock_and_take_snapshot(Oid table) {
  if (follows_schema_) listen(CurrentMemoryContext);
  for (;;) {
    CHECK_FOR_INTERRUPTS();
    if (!IsolationUsesXactSnapshot()) lsn_ = current_moment().position;
    Snapshot before_wait = register_latest_snapshot();
    const TableTree tree(table, before_wait);
    watched_ = tree.ancestors();
    saw_concurrent_ddl_ = false;
    if (lsn_ && waits_) wait_for_writers(tree.members());
    tree.lock();
    snapshot_ = register_latest_snapshot();
    saw_concurrent_ddl_ |= follows_schema_ && has_altered_composite(table, before_wait, snapshot_);
    UnregisterSnapshot(before_wait);
    if (!(lsn_ && saw_concurrent_ddl_) && TableTree(table, snapshot_) == tree) {
      // A commit is visible a moment before its invalidations are sent. A consumer that need not
      // wait has the stream to tell it of that commit.
      if (follows_schema_ && waits_) InvalidateSystemCaches();
      return tree;
    }
    UnregisterSnapshot(snapshot_);
    tree.unlock();
  }
}

// DDL on an ancestor, a schema, an enum, a publication or a composite type does not wait for the
// table's writers. If it commits after our wait began, the snapshot could see the DDL, which
// suppresses its `stale`, and yet miss a writer whose rows are sent in the old form. So such DDL
// makes lock_and_take_snapshot() start again.
void TableView::on_relation(Oid relation) {
  saw_concurrent_ddl_ |= std::ranges::count(watched_, relation) > 0;
}

void TableView::on_cache_row(int cache, uint32) {
  saw_concurrent_ddl_ |= cache == NAMESPACEOID || cache == ENUMOID ||
                         std::ranges::count(kPublicationCaches, cache) > 0;
}

// To an older snapshot, a table that was truncated or rewritten looks empty.
void TableView::use_snapshot_of_transaction() {
  UnregisterSnapshot(snapshot_);
  snapshot_ = RegisterSnapshot(GetTransactionSnapshot());
  const Oid changed = tree_.changed_since(snapshot_);
  if (!OidIsValid(changed)) return;
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("table \"%s\" was truncated, rewritten or altered after this transaction's "
                 "snapshot was taken",
                 get_rel_name(changed)),
          errhint("Copy it in a new transaction."));
}

// The locks are released now and not at the end of the transaction. Holding them while waiting for
// the next table's writers could deadlock.
void TableView::close() {
  for (Relation relation : relations_) relation_close(relation, NoLock);
  UnregisterSnapshot(snapshot_);
  tree_.unlock();
}

// An asynchronous commit is visible before it is on disk. If a crash lost it, its xid would be
// given to a transaction that the snapshot never saw.
SnapshotToken TableView::make_token() const {
  const Moment until = current_moment();
  make_durable(until);
  // In the snapshot that a new slot exports, xmin can be past xmax.
  const TransactionId next_xid =
      TransactionIdFollows(snapshot_->xmin, snapshot_->xmax) ? snapshot_->xmin : snapshot_->xmax;
  return {
      .until = until, .next_xid = next_xid, .running = distances_of_running(snapshot_, next_xid)};
}

}  // namespace wal2json
