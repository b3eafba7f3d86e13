#pragma once

// The state of one START_REPLICATION or one SQL call, which leads each decoded change into the row
// pipeline.
//
// A run owns all state, and needs no destructor: it goes with the decoding context's memory. That
// matters because the server skips the shutdown callback after an error.

#include "plugin/server/server.h"

#include "plugin/decoding/after_snapshot.h"
#include "plugin/decoding/early_filter.h"
#include "plugin/decoding/message_writer.h"
#include "plugin/decoding/rename_watch.h"
#include "plugin/decoding/schema_changes.h"
#include "plugin/decoding/transactions.h"
#include "plugin/rows/row_pipeline.h"
#include "plugin/server/workarounds/catalog_timeline.h"
#include "plugin/server/workarounds/message_order.h"
#include "plugin/server/workarounds/wal_file_guard.h"

namespace wal2json {

class Run {
 public:
  // `memory` is the current memory context.
  Run(LogicalDecodingContext* context, const Options& options, MemoryContext memory);

  // Runs the body of a callback that may send something.
  template <typename Work>
  void perform(Work work) {
    pipeline_.step(work);
  }

  // These take the arguments of the server's callbacks.
  void begin(ReorderBufferTXN* txn);
  void commit(ReorderBufferTXN* txn, XLogRecPtr lsn);
  void change(ReorderBufferTXN* txn, Relation relation, ReorderBufferChange* logged);
  void truncate(ReorderBufferTXN* txn, int count, Relation* relations, ReorderBufferChange* logged);
  void message(ReorderBufferTXN* txn, XLogRecPtr lsn, bool transactional, const char* prefix,
               Size size, const char* content);
  void shutdown() { wal_file_.dismiss(); }

  // Whether the server is to pass over the WAL record that it is reading, which has this origin.
  bool skips_record(RepOriginId origin);

  Transactions& transactions() { return transactions_; }

 private:
  const Transaction& open_transaction(ChangeSource source);
  void finish_with_catalog(const ReorderBufferTXN* txn);
  SchemaChanges& schema_changes_of(const ReorderBufferTXN* txn);
  void send_row(ReorderBufferTXN* txn, const RowChange& row, ChangeSource source);

  LogicalDecodingContext* context_;
  const Options& options_;
  AfterSnapshot after_snapshot_;
  ErrorDetails errors_;
  MessageWriter messages_;
  RowPipeline pipeline_;
  CatalogTimeline timeline_;
  Transactions transactions_;
  MessageOrder message_order_;
  WalFileGuard wal_file_;
  std::optional<EarlyFilter> early_filter_;
  std::optional<RenameWatch> rename_watch_;

  // Most transactions meet no change of the catalog, and need none of this.
  MemoryContext transaction_memory_;
  SchemaChanges* schema_changes_ = nullptr;

  XLogRecPtr last_row_position_ = InvalidXLogRecPtr;
  uint32_t rows_at_position_ = 0;
};

}  // namespace wal2json
