#pragma once

// The option after-snapshot: knows which changes the consumer already has from its snapshots.
//
// For each table a transaction is left out whole or not at all. That keeps each row's changes in
// order, since of two transactions that touch a row, the later waits until the earlier is visible.

#include "plugin/server/server.h"

#include "plugin/rows/row_pipeline.h"
#include "wal2json/filter/snapshots.h"

namespace wal2json {

class AfterSnapshot {
 public:
  using CopiedAs = Snapshots::CopiedAs;

  // Raises an error if a token is of no use here.
  explicit AfterSnapshot(const Options& options);

  // False for every transaction if there are no tokens, or once the stream has passed them all.
  bool may_have_seen(const ReorderBufferTXN* txn) const { return txn->final_lsn < horizon_; }

  // Whether a snapshot of `table`, or of the table `sent_as` whose name its rows go under, saw this
  // top-level transaction. It reads the catalog only if the two differ.
  bool saw(const ReorderBufferTXN* txn, Oid table, Oid sent_as) {
    return may_have_seen(txn) && answer_for(txn, table, sent_as);
  }

  // Whether a snapshot that copied `table` in this way, as itself or as a partition, saw it.
  bool saw_as(const ReorderBufferTXN* txn, Oid table, CopiedAs copied_as) const {
    return snapshots_.saw(table, copied_as, txn->xid, txn->final_lsn);
  }

  // Takes out of `truncation` what the snapshots saw. A partitioned table would stand for all of
  // its partitions, so where they saw only some, the others are sent in its place.
  void narrow(const ReorderBufferTXN* txn, Truncation& truncation, RowPipeline& pipeline);

 private:
  struct Answer {
    XLogRecPtr commit_lsn;
    Oid table;
    Oid sent_as;
    bool saw;
  };

  bool answer_for(const ReorderBufferTXN* txn, Oid table, Oid sent_as);
  bool look_up(const ReorderBufferTXN* txn, Oid table, Oid sent_as);
  void check_tokens();

  const Snapshots& snapshots_;
  XLogRecPtr horizon_;
  std::optional<TimeLineID> standby_timeline_;  // the one that the tokens were checked against
  std::array<Answer, 61> recent_{};             // a cache of look_up()
};

}  // namespace wal2json
