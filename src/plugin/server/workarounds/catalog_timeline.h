#pragma once

// Makes each change see the catalog of its own place in the WAL, and no other.
//
// Fault: transactions are decoded in commit order, each change under a snapshot of its own time,
// but the server never turns its caches back. So they can hold entries that are newer than the
// change in hand, which give wrong names and publications, or point to objects that the snapshot
// cannot see. PostgreSQL 13, and minor releases before May 2025, also fail to move them forward
// within a transaction.
// Majors: all.
// Test: test/server/ddl/test_histories.py.
// Test: test_a_table_that_was_only_looked_at_can_gain_a_column.
//
// Invariant: the caches, and with them the plans, hold only what is true at `position_`. To move
// that position, in either direction, the invalidations of the commits in between are repeated.

#include "plugin/server/server.h"

#include "plugin/server/catalog_listener.h"

extern "C" {
#include "executor/instrument.h"
}

namespace wal2json {

// Tells apart the snapshots that the server builds, which it does at each commit that changes the
// catalog.
struct SnapshotId {
  SnapshotId() = default;
  explicit SnapshotId(const SnapshotData& snapshot)
      : xmin(snapshot.xmin), xmax(snapshot.xmax), committed(snapshot.xcnt) {}
  bool operator==(const SnapshotId&) const = default;

  TransactionId xmin = InvalidTransactionId;
  TransactionId xmax = InvalidTransactionId;
  uint32 committed = 0;
};

class CatalogTimeline final : private CatalogListener {
 public:
  CatalogTimeline(const LogicalDecodingContext* context, MemoryContext memory);

  // Call it when the record being decoded is a commit in this database, sent or not.
  void note_commit();

  // Call it when that commit's transaction has been sent.
  void note_end_of_replay();

  // Call it whenever a historic snapshot is newly put in force, with the position that it shows.
  void start_at(XLogRecPtr position);

  // Moves the caches forward to `position`, and runs `work`, which may read the catalog. A relation
  // that is open may be left outdated, until it is opened again.
  template <typename Work>
  void at(XLogRecPtr position, Work work) {
    if (position > good_until_) [[unlikely]] {
      move_forward(position);
    }
    const int64 pages_before = pages_read();
    work();
    if (pages_read() != pages_before) [[unlikely]] {
      leave_no_relation_behind();
    }
  }

  // False only if no other transaction changes the catalog between here and that position.
  bool may_cross_commits_before(XLogRecPtr position) const { return good_until_ < position; }

  // Judges the commit that is being decoded, and remembers the answer. `alters_no_table` is given
  // its invalidations, and must load nothing of the user's into a cache.
  bool may_alter_tables(bool (*alters_no_table)(std::span<const SharedInvalidationMessage>));

  // As may_cross_commits_before(), but without the commits that were judged to alter no table.
  bool may_cross_altered_tables_before(XLogRecPtr position) const;

 private:
  // A committed transaction that changed the catalog.
  struct Commit {
    XLogRecPtr position;
    std::span<SharedInvalidationMessage> invalidations;
    int64 pages_read;  // when they were last carried out
    Commit* earlier;
    Commit* later;
    bool may_alter_tables = true;
  };

  // Nothing enters a cache unless a page of the catalog is read. So while this count is unchanged,
  // a commit's invalidations need not be repeated, which makes churn in temporary tables free.
  int64 pages_read() const {
    return pgBufferUsage.shared_blks_hit + pgBufferUsage.shared_blks_read - pages_of_judging_;
  }

  // Null unless the record being decoded is in the list.
  Commit* present_commit() const {
    return newest_ != nullptr && newest_->position == last_noted_ ? newest_ : nullptr;
  }

  void on_relation(Oid) override {}
  void on_cache_row(int cache, uint32 hash) override;

  void remember(XLogRecPtr position, std::span<const SharedInvalidationMessage> invalidations);
  void forget_oldest();
  void forget_what_is_behind();
  bool knows_commits_after(XLogRecPtr position) const;
  void move_forward(XLogRecPtr position);
  void settle_at(XLogRecPtr position);
  void leave_no_relation_behind() const;
  void repeat(Commit* first, const Commit* end) const;

  const LogicalDecodingContext* context_;
  MemoryContext memory_;

  Commit* oldest_ = nullptr;
  Commit* newest_ = nullptr;
  size_t remembered_bytes_ = 0;
  int64 pages_of_judging_ = 0;  // see may_alter_tables()
  XLogRecPtr last_noted_ = InvalidXLogRecPtr;
  XLogRecPtr last_unknown_ = InvalidXLogRecPtr;  // the last commit that is not in the list

  XLogRecPtr position_ = InvalidXLogRecPtr;
  XLogRecPtr good_until_ = InvalidXLogRecPtr;  // the caches need nothing up to here
  Commit* next_ = nullptr;                     // the first one at or after position_
  SnapshotId snapshot_;                        // at position_
};

}  // namespace wal2json
