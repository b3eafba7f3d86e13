#pragma once

// A table and its partitions, held still at one moment that can be joined to the stream.
//
// While the view is open the tables are locked, and they are just what its snapshot shows: none was
// truncated, rewritten, attached or detached in between.

#include "plugin/server/server.h"

#include "plugin/functions/table_tree.h"
#include "wal2json/filter/snapshot_token.h"

namespace wal2json {

class TableView {
 public:
  // All of it goes to the current memory context. After an error the server releases what it holds.
  explicit TableView(Oid table);
  void close();

  // The table first, and then its partitions at every level.
  std::span<const Relation> relations() const { return relations_; }
  Snapshot snapshot() const { return snapshot_; }

  // Every change that was committed before this position is in the view. It is unknown if the
  // snapshot is the transaction's.
  std::optional<XLogRecPtr> lsn() const { return lsn_; }

  // A token that covers no table yet. No crash can undo what it says.
  SnapshotToken make_token() const;

 private:
  TableTree settle(Oid table);
  void use_snapshot_of_transaction();

  std::optional<XLogRecPtr> lsn_;
  Snapshot snapshot_ = nullptr;
  TableTree tree_;  // settling it sets the two above
  std::span<Relation> relations_;
};

}  // namespace wal2json
