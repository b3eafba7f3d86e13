#pragma once

#include "plugin/server.h"

#include "plugin/announcements.h"
#include "plugin/catalog_timeline.h"
#include "plugin/outbox.h"
#include "plugin/values/time_zone.h"
#include "wal2json/format/format3.h"
#include "wal2json/options/options.h"

namespace wal2json {

// The transaction or subtransaction behind a record. The server keeps no origin for a message.
struct Maker {
  TransactionId xid;
  std::optional<RepOriginId> origin;
};

// Sends the records around changes: where a transaction or a streamed block starts and ends.
// The functions named after the server's callbacks take their arguments.
class Transactions {
 public:
  struct Parts {
    LogicalDecodingContext* context;
    const Options& options;
    Outbox& outbox;
    Emitter& emitter;
    Announcements& announcements;
    CatalogTimeline& timeline;
    Buffer& timestamp;
  };

  explicit Transactions(const Parts& parts) : parts_(parts) {}

  void begin(ReorderBufferTXN* txn);
  void commit(ReorderBufferTXN* txn, XLogRecPtr);

  // Call it for every change, sent or not: the walsender keeps its client alive only when asked.
  void count_change();

  // Call it before sending a record.
  const Transaction& open(Maker maker) {
    if (start_is_owed_ || current_.in_progress || written_at_ != PgReloadTime) [[unlikely]] {
      catch_up(maker);
    }
    return current_;
  }

  // These are in transactions_in_progress.cpp, and only format 3 gets to them.
  void stream_start(ReorderBufferTXN* txn);
  void stream_stop(ReorderBufferTXN* txn);
  void stream_abort(ReorderBufferTXN* txn, XLogRecPtr);
  void stream_commit(ReorderBufferTXN* txn, XLogRecPtr);
  void stream_prepare(ReorderBufferTXN* txn, XLogRecPtr);
  void begin_prepare(ReorderBufferTXN* txn);
  void prepare(ReorderBufferTXN* txn, XLogRecPtr);
  void commit_prepared(ReorderBufferTXN* txn, XLogRecPtr);
  void rollback_prepared(ReorderBufferTXN* txn, XLogRecPtr prepare_end_lsn, TimestampTz);

  // Call it when the commit that is being decoded is filtered out.
  void abort_if_streamed();

 private:
  void enter(ReorderBufferTXN* txn, bool in_progress);
  void leave();
  void catch_up(Maker maker);
  void send_start();
  void write_timestamp();

  void send_stream_start();
  void introduce_if_unseen(ReorderBufferTXN* txn);
  void end_phase(std::string_view action, ReorderBufferTXN* txn);
  Format3& format3() const { return static_cast<Format3&>(parts_.emitter); }

  Parts parts_;
  ReorderBufferTXN* txn_ = nullptr;
  Transaction current_;
  bool start_is_owed_ = false;
  uint64_t messages_before_ = 0;
  int changes_since_report_ = 0;
  LocalTimeWriter local_time_;
  TimestampTz written_at_ = 0;  // the configuration that the timestamp was written under
};

}  // namespace wal2json
