#include "plugin/transactions.h"

#include "plugin/versions.h"
#include "wal2json/values/datetime.h"

namespace wal2json {

void Transactions::begin(ReorderBufferTXN* txn) {
  parts_.timeline.start_at(txn->base_snapshot_lsn);
  enter(txn, false);
  start_is_owed_ = true;
  if (parts_.options.include_empty_transaction) send_start();
}

void Transactions::commit(ReorderBufferTXN* txn, XLogRecPtr) {
  if (!start_is_owed_) parts_.emitter.commit(open({txn->xid}));
  leave();
}

void Transactions::count_change() {
  constexpr int kChangesBetweenReports = 100;
  if (kServerReportsProgress || ++changes_since_report_ < kChangesBetweenReports) return;
  changes_since_report_ = 0;
  report_progress(parts_.context, false);
}

void Transactions::enter(ReorderBufferTXN* txn, bool in_progress) {
  txn_ = txn;
  current_ = {.xid = txn->xid,
              .origin = txn->origin_id,
              .in_progress = in_progress,
              .commit_lsn = txn->final_lsn,
              .end_lsn = txn->end_lsn};
  write_timestamp();
  start_is_owed_ = false;
  messages_before_ = parts_.outbox.messages_sent();
}

// A synchronous commit waits for the client, which has nothing to acknowledge if nothing was sent.
void Transactions::leave() {
  report_progress(parts_.context, parts_.outbox.messages_sent() == messages_before_);
}

void Transactions::catch_up(Maker maker) {
  if (start_is_owed_) send_start();
  if (written_at_ != PgReloadTime) write_timestamp();
  if (!current_.in_progress) return;
  current_.subxid = maker.xid != current_.xid ? maker.xid : 0;
  if (maker.origin) current_.origin = *maker.origin;
}

void Transactions::send_start() {
  start_is_owed_ = false;
  if (current_.in_progress) {
    send_stream_start();
  } else {
    parts_.emitter.begin(current_);
  }
}

void Transactions::write_timestamp() {
  written_at_ = PgReloadTime;
  const bool in_utc = parts_.options.format_version >= 3;
  if (!in_utc && !parts_.options.include_timestamp) return;
  Buffer& text = parts_.timestamp;
  text.clear();
  text.put('"');
  if (in_utc) {
    put_timestamptz(text, commit_time_of(txn_), 0, TimeStyle::kJson);
  } else {
    local_time_.put(text, commit_time_of(txn_), session_timezone);
  }
  text.put('"');
  current_.timestamp = text.view();
}

}  // namespace wal2json
