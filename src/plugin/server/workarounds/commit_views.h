#pragma once

// The catalog on either side of the commit that is being decoded.
//
// Fault: the server shows a plugin the catalog only as it was at each change. But a consumer gets
// transactions in commit order, so what it knows when one begins is the catalog at the commit, less
// that transaction's own changes.
// Majors: all.
// Test: test_ddl_is_held_against_what_the_reader_was_told_meanwhile.
//
// Invariant: the server's own snapshot and caches are back before the first change is replayed.

#include "plugin/server/server.h"

#include "plugin/server/workarounds/catalog_timeline.h"

extern "C" {
#include "utils/snapmgr.h"
}

namespace wal2json {

// Make it at a commit record: in the begin callback, or in the origin filter. It is allocated in
// the current memory context, and lasts until the commit.
class CommitViews {
 public:
  explicit CommitViews(const LogicalDecodingContext* context);

  std::span<const SharedInvalidationMessage> invalidations() const { return invalidations_; }
  bool is_own(TransactionId xid) const { return std::ranges::binary_search(own_xids_, xid); }

  // Snapshots of the catalog just before and just after the commit, to pass to catalog scans.
  Snapshot before() { return &before_; }
  Snapshot after() const { return after_; }

  // The snapshot in force, less this transaction's changes. It lasts until the next call.
  Snapshot others_so_far();

  // Does `work`, which may use the caches, under before(). Call it in the begin callback.
  template <typename Work>
  void look_before(const ReorderBufferTXN* txn, CatalogTimeline& timeline, Work work) {
    if (!timeline.may_cross_commits_before(txn->final_lsn)) {
      return timeline.at(txn->base_snapshot_lsn, work);
    }
    Snapshot servers = put_in_force(&before_);
    timeline.start_at(txn->final_lsn);
    timeline.at(txn->final_lsn, work);
    put_in_force(servers);
    timeline.start_at(txn->base_snapshot_lsn);
  }

  // The same, for use while the commit record is being read. The caches have not yet had its
  // invalidations, so they need no moving.
  template <typename Work>
  void look_before(Work work) {
    Snapshot servers = put_in_force(&before_);
    work();
    put_in_force(servers);
  }

 private:
  static Snapshot put_in_force(Snapshot snapshot);

  std::span<const SharedInvalidationMessage> invalidations_;
  std::span<TransactionId> own_xids_;  // ascending
  Snapshot after_;
  SnapshotData before_;
  SnapshotData others_so_far_;
};

// The snapshot in force, less the changes of the transaction that is being replayed.
inline SnapshotData without_own_changes() {
  SnapshotData snapshot = *GetCatalogSnapshot(InvalidOid);
  snapshot.curcid = FirstCommandId;
  return snapshot;
}

// Whether the transaction that is being replayed has come to its first change of the catalog.
inline bool has_own_changes_so_far() {
  return GetCatalogSnapshot(InvalidOid)->curcid != FirstCommandId;
}

}  // namespace wal2json
