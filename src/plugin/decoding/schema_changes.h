#pragma once

// Sends the schema changes of one transaction, in format 3 and for schema-messages.
//
// The server has no callback for DDL. So before each row, and at the commit, every table that may
// have changed is reconciled: its SchemaState is compared with what the consumer was last told, and
// the difference is sent. After the commit, the consumer knows the catalog as of that commit.

#include "plugin/server/server.h"

#include "plugin/decoding/altered_objects.h"
#include "plugin/decoding/schema_records.h"

namespace wal2json {

class SchemaChanges {
 public:
  // Make it in the current memory context, which must last until the commit.
  SchemaChanges(const SchemaRecords::Parts& parts, const Options& options,
                const ReorderBufferTXN* txn);

  // Records the state in which the consumer knows each table that the transaction's DDL can affect.
  // Call it in the begin callback, if the transaction has changed the catalog.
  void record_initial_states(CatalogTimeline& timeline);

  // Returns the table whose plan sends the row, or InvalidOid to drop the row. For a row that a
  // rewrite puts in a transient table, that is the table being rewritten.
  Oid before_row(Relation relation, Action action);

  // Reports the table as stale, ahead of a change that lacks its key or a value.
  void before_incomplete_change(Oid table);

  // `logged` is every table in the WAL record. `sent` is those that after-snapshot has left.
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
  TrackedTable* latest_ = nullptr;  // the last one used, which saves most look-ups

  // Set if the transaction has changed the catalog.
  CommitViews* commit_ = nullptr;
  AlteredObjects* altered_ = nullptr;
};

}  // namespace wal2json
