#pragma once

// Sends the records around changes: where a transaction or a streamed block starts and ends.
//
// Unless empty transactions are wanted, a start is put off until something follows it, and an end
// is sent only after a start. The functions named after the server's callbacks take their
// arguments.

#include "plugin/server/server.h"

#include "plugin/decoding/message_writer.h"
#include "plugin/rows/row_pipeline.h"
#include "plugin/server/workarounds/catalog_timeline.h"
#include "plugin/values/time_zone.h"

namespace wal2json {

// The transaction or subtransaction that made a change. The server keeps no origin for a message.
struct ChangeSource {
  TransactionId xid;
  std::optional<RepOriginId> origin;
};

class Transactions {
 public:
  struct Parts {
    LogicalDecodingContext* context;
    const Options& options;
    MessageWriter& messages;
    RowPipeline& pipeline;
    CatalogTimeline& timeline;
  };

  Transactions(const Parts& parts, ErrorDetails& errors)
      : parts_(parts), timestamp_(makeStringInfo(), errors) {
    errors.transaction = &current_;
  }

  void begin(ReorderBufferTXN* txn);
  void commit(ReorderBufferTXN* txn, XLogRecPtr);

  // Call it for every change, sent or not: the walsender keeps its client alive only when asked.
  void count_change();

  // Call it before sending a record. It sends the transaction's start, if that is still pending.
  const Transaction& open(ChangeSource source) {
    if (start_is_pending_ || current_.in_progress || !timestamp_is_current()) [[unlikely]] {
      bring_up_to_date(source);
    }
    return current_;
  }

  // Call it after open(). Under mark-rows, it says of the rows that follow what they do not say
  // themselves. Before a record that is no row, the tables are InvalidOid.
  void mark(Oid table, Oid sent_as) {
    if (parts_.options.mark_rows && marked_ != std::pair(table, sent_as)) [[unlikely]] {
      send_mark(table, sent_as);
    }
  }

  // These are in transactions_in_progress.cpp. The server calls them only for a consumer that asked
  // for them, which takes a format that has such records.
  void stream_start(ReorderBufferTXN* txn);
  void stream_stop(ReorderBufferTXN* txn);
  void stream_abort(ReorderBufferTXN* txn, XLogRecPtr);
  void stream_commit(ReorderBufferTXN* txn, XLogRecPtr);
  void stream_prepare(ReorderBufferTXN* txn, XLogRecPtr);
  void begin_prepare(ReorderBufferTXN* txn);
  void prepare(ReorderBufferTXN* txn, XLogRecPtr);
  void commit_prepared(ReorderBufferTXN* txn, XLogRecPtr);
  void rollback_prepared(ReorderBufferTXN* txn, XLogRecPtr prepare_end_lsn, TimestampTz);

 private:
  void start_replay(ReorderBufferTXN* txn, XLogRecPtr position);
  void enter(ReorderBufferTXN* txn, bool in_progress);
  void leave();
  void bring_up_to_date(ChangeSource source);
  void send_start();
  void send_mark(Oid table, Oid sent_as);
  void write_timestamp();
  bool timestamp_is_current() const {
    return timestamp_configuration_ == parts_.pipeline.configuration_number();
  }

  void send_stream_start();
  void send_empty_block_if_none(ReorderBufferTXN* txn);
  void end_phase(std::string_view action, ReorderBufferTXN* txn);
  InProgressEmitter& at_boundary() const;

  Parts parts_;
  ReorderBufferTXN* txn_ = nullptr;
  Transaction current_;
  bool start_is_pending_ = false;
  std::optional<std::pair<Oid, Oid>> marked_;  // the tables of this transaction's latest mark
  uint64_t messages_before_ = 0;
  int changes_since_report_ = 0;

  ServerBuffer timestamp_;
  LocalTimeWriter local_time_;
  uint64_t timestamp_configuration_ = 0;  // the one whose time zone it is in
};

}  // namespace wal2json
