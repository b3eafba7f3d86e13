#pragma once

#include "plugin/server.h"

#include "plugin/announcements.h"
#include "plugin/errors.h"
#include "plugin/fixed_settings.h"
#include "plugin/memory.h"
#include "plugin/outbox.h"
#include "plugin/plan_cache.h"
#include "plugin/row_selector.h"
#include "plugin/server_buffer.h"
#include "plugin/transactions.h"
#include "plugin/wal_file_guard.h"

namespace wal2json {

// The state of one START_REPLICATION or one SQL call, and the path of a change through it.
// It needs no destructor: all of it goes with the decoding context's memory.
class Run {
 public:
  // `memory` is the current memory context.
  Run(LogicalDecodingContext* context, const Options& options, MemoryContext memory);

  // Runs the body of a callback, with memory that is freed afterwards and with our error context.
  template <typename Work>
  void perform(Work work) {
    activity_ = {};
    ErrorContextCallback note{error_context_stack, Activity::add_error_context, &activity_};
    error_context_stack = &note;
    MemoryContext caller = MemoryContextSwitchTo(callback_memory_);
    work();
    MemoryContextSwitchTo(caller);
    error_context_stack = note.previous;
    release_memory();
  }

  // These take the arguments of the server's callbacks.
  void change(ReorderBufferTXN* txn, Relation relation, ReorderBufferChange* logged);
  void truncate(ReorderBufferTXN* txn, int count, Relation* relations, ReorderBufferChange* logged);
  void message(ReorderBufferTXN* txn, XLogRecPtr lsn, bool transactional, const char* prefix,
               Size size, const char* content);
  bool skips_record(RepOriginId origin);
  void shutdown() { wal_file_.dismiss(); }

  Transactions& transactions() { return transactions_; }

 private:
  Emitter& make_emitter();
  const Transaction& open_record(Maker maker);
  void announce(Plan& plan, const Transaction& transaction, Lsn lsn);
  void release_memory();

  LogicalDecodingContext* context_;
  const Options& options_;
  ContextArena arena_;
  MemoryContext callback_memory_;
  Activity activity_;
  ServerBuffer format_scratch_;
  ServerBuffer value_scratch_;
  ServerBuffer timestamp_;
  Outbox outbox_;
  Emitter& emitter_;
  FixedSettings settings_;
  Announcements announcements_;
  CatalogTimeline timeline_;
  Transactions transactions_;
  WriterEnvironment writers_;
  OldestPartitions oldest_partitions_;
  PlanCache plans_;
  RowSelector selector_;
  WalFileGuard wal_file_;
};

}  // namespace wal2json
