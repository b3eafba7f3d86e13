#pragma once

// The options include-schema-changes and schema-messages, for one transaction.
//
// The server calls a plugin at no DDL. So before each row, and at the commit, every table that may
// have changed is settled: its standing is held against what the consumer was last told, and the
// difference is sent. After the commit the consumer knows the catalog as it then is.

#include "plugin/server/server.h"

#include "plugin/decoding/altered_objects.h"
#include "plugin/decoding/schema_records.h"

namespace wal2json {

class SchemaChanges {
 public:
  // It lies in the current memory context, which lasts until the commit.
  SchemaChanges(const SchemaRecords::Parts& parts, const Options& options,
                const ReorderBufferTXN* txn);

  // For a transaction that has changed the catalog. Call it in the begin callback.
  void record_initial_states(CatalogTimeline& timeline);

  // Gives the table whose plan the row is to be sent by, or InvalidOid if it is not to be sent.
  Oid before_row(Relation relation, Action action);

  // Before a change of this table that the consumer cannot apply.
  void before_incomplete_change(Oid table);

  // `sent` is what after-snapshot has left of `logged`.
  void before_truncation(std::span<const Relation> logged);
  void after_truncation(std::span<const Relation> sent);

  void before_message() { reconcile_changed(); }
  void before_commit();

 private:
  TrackedTable& track(Oid oid);
  SchemaState read_state(Oid table, Oid transient);
  SchemaState state_from_leaves(Oid root, SchemaState own);
  bool consumer_has_newer_version(Oid table);
  void reconcile_changed(TrackedTable* also = nullptr);
  void start_rewrite(TrackedTable& table, Relation transient);
  bool start_rewrite_of_leaf(TrackedTable& leaf, bool consumer_has_rows);
  void send_pending_stale(TrackedTable& table);

  // These are in schema_comparison.cpp.
  void reconcile(std::span<const Oid> tables);
  void add_to_batch(Oid oid, Vector<TrackedTable*>& batch);
  void compare_rows(TrackedTable& table);
  void compare_kept_rows(TrackedTable& table, bool was_copied);
  void compare_bounds(Oid table);
  void report_departure(TrackedTable& leaf);
  void report_arrival(TrackedTable& table);
  void report(TrackedTable& source, Stale::Reason reason, bool of_partition);

  RowPipeline& pipeline_;
  const LogicalDecodingContext* context_;
  const Options& options_;
  const ReorderBufferTXN* txn_;
  ContextArena arena_;
  SchemaRecords records_;
  HashTable<TrackedTable> tables_;
  TrackedTable* latest_ = nullptr;  // of the last row, which spares most the hash table

  // Set if the transaction has changed the catalog.
  CommitViews* commit_ = nullptr;
  AlteredObjects* altered_ = nullptr;
};

}  // namespace wal2json
