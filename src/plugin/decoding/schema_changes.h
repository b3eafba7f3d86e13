#pragma once

// The options include-schema-changes and schema-messages, for one transaction.
//
// The server calls a plugin at no DDL. So before each row, and at the commit, every table that may
// have changed is settled: its standing is held against what the reader was last told, and the
// difference is sent. After the commit the reader knows the catalog as it then is.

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
  void note_what_the_reader_knows(CatalogTimeline& timeline);

  // Gives the table whose plan the row is to be sent by, or InvalidOid if it is not to be sent.
  Oid before_row(Relation relation, Action action);

  // Before a change of this table that the reader cannot apply.
  void before_gap(Oid table);

  // `sent` is what after-snapshot has left of `logged`.
  void before_truncation(std::span<const Relation> logged);
  void after_truncation(std::span<const Relation> sent);

  void before_message() { catch_up(); }
  void before_commit();

 private:
  TrackedTable& track(Oid oid);
  Standing look_at(Oid table, Oid transient);
  Standing look_through_leaves(Oid root, Standing own);
  bool is_behind_the_reader(Oid table);
  void catch_up(TrackedTable* also = nullptr);
  void start_rewrite(TrackedTable& table, Relation transient);
  bool start_rewrite_of_leaf(TrackedTable& leaf, bool reader_has_rows);
  void resolve_doubt(TrackedTable& table);

  // These are in schema_comparison.cpp.
  void settle(std::span<const Oid> tables);
  void begin_settling(Oid oid, Vector<TrackedTable*>& settling);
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
