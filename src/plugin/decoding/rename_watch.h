#pragma once

// Passes each table that a transaction alters to the NameGuard, so that a rename is noticed even if
// no row of the table is sent.
//
// It runs when the server reads the commit record. The commit callback would not do: a transaction
// that is streamed, prepared, or left out for its origin never gets one.

#include "plugin/server/server.h"

#include "plugin/plan/name_guard.h"
#include "plugin/server/workarounds/commit_views.h"

namespace wal2json {

class RenameWatch {
 public:
  // Make it in the current memory context.
  RenameWatch(const LogicalDecodingContext* context, const Filters& filters, NameGuard& guard,
              CatalogTimeline& timeline)
      : context_(context), filters_(filters), guard_(guard), timeline_(timeline) {}

  // Call it at each commit record, before CatalogTimeline::note_commit().
  void before_commit_is_noted();

  // Call it in the commit callback.
  void after_replay(const ReorderBufferTXN* txn);

 private:
  void look_at(CommitViews& commit);
  void forget_dropped_tables(std::span<const Oid> altered, Snapshot after);

  const LogicalDecodingContext* context_;
  const Filters& filters_;
  NameGuard& guard_;
  CatalogTimeline& timeline_;
  MemoryContext memory_ = CurrentMemoryContext;
  List* dropped_ = NIL;  // by the last transaction that changed the catalog
};

}  // namespace wal2json
