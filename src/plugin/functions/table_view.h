#pragma once

// A table and its partitions, locked and seen through one snapshot, from which the stream can go on
// with no change lost or repeated.
//
// While the view is open the tables are locked, and they are just what its snapshot shows: none was
// truncated, rewritten, attached or detached in between.

#include "plugin/server/server.h"

#include "plugin/functions/table_tree.h"
#include "plugin/server/catalog_listener.h"
#include "wal2json/options/options.h"

namespace wal2json {

class TableView final : private CatalogListener {
 public:
  // It is allocated in the current memory context. After an error the server releases what it
  // holds.
  // Unless it `waits` for the table's writers, it may miss a commit that is already in the stream.
  TableView(Oid table, const Options& options, bool waits);
  void close();

  // The table first, and then its partitions at every level.
  std::span<const Relation> relations() const { return relations_; }
  Snapshot snapshot() const { return snapshot_; }

  // Every change that was committed before this position is in the view. It is unknown if the
  // snapshot is the transaction's.
  std::optional<XLogRecPtr> lsn() const { return lsn_; }

  // A token for the snapshot, to which the caller adds the tables. It flushes the WAL first, so
  // that no crash can undo a commit that the snapshot saw.
  SnapshotToken make_token() const;

 private:
  TableTree lock_and_take_snapshot(Oid table);
  void use_snapshot_of_transaction();

  void on_relation(Oid relation) override;
  void on_cache_row(int cache, uint32) override;

  bool follows_schema_;
  bool waits_;
  std::span<const Oid> watched_;
  bool saw_concurrent_ddl_ = false;
  std::optional<XLogRecPtr> lsn_;
  Snapshot snapshot_ = nullptr;
  TableTree tree_;  // its initialiser sets the members above, so it must follow them
  std::span<Relation> relations_;
};

}  // namespace wal2json
