#include "plugin/decoding/transactions.h"

#include "plugin/server/versions.h"
#include "plugin/server/workarounds/command_ids.h"
#include "wal2json/values/datetime.h"

namespace wal2json {

void Transactions::start_replay(ReorderBufferTXN* txn, XLogRecPtr position) {
  correct_command_ids(txn);
  parts_.timeline.start_at(position);
}

void Transactions::begin(ReorderBufferTXN* txn) {
  start_replay(txn, txn->base_snapshot_lsn);
  enter(txn, false);
  start_is_pending_ = true;
  if (parts_.options.include_empty_transaction) send_start();
}

void Transactions::commit(ReorderBufferTXN* txn, XLogRecPtr) {
  if (!start_is_pending_) parts_.pipeline.emitter().commit(open({txn->xid}));
  leave();
}

void Transactions::count_change() {
  constexpr int kChangesBetweenReports = 100;
  if (++changes_since_report_ < kChangesBetweenReports) return;
  changes_since_report_ = 0;
  parts_.messages.push_if_overdue();
  if (!kServerReportsProgress) report_progress(parts_.context, false);
}

void Transactions::enter(ReorderBufferTXN* txn, bool in_progress) {
  txn_ = txn;
  current_ = {.xid = txn->xid,
              .origin = txn->origin_id,
              .in_progress = in_progress,
              .commit_lsn = txn->final_lsn,
              .end_lsn = txn->end_lsn};
  write_timestamp();
  start_is_pending_ = false;
  marked_.reset();
  messages_before_ = parts_.messages.messages_sent();
}

// A synchronous commit waits for the consumer's acknowledgement. If nothing was sent there is none
// to come, so the server is told that the transaction was skipped.
void Transactions::leave() {
  current_.xid = InvalidTransactionId;
  report_progress(parts_.context, parts_.messages.messages_sent() == messages_before_);
}

void Transactions::bring_up_to_date(ChangeSource source) {
  if (start_is_pending_) send_start();
  if (!timestamp_is_current()) write_timestamp();
  if (!current_.in_progress) return;
  current_.subxid = source.xid != current_.xid ? source.xid : 0;
  if (source.origin) current_.origin = *source.origin;
}

void Transactions::send_start() {
  start_is_pending_ = false;
  if (current_.in_progress) {
    send_stream_start();
  } else {
    parts_.pipeline.emitter().begin(current_);
  }
}

// Format 3 has the transaction's id in its begin, and the table's OID in its description.
void Transactions::send_mark(Oid table, Oid sent_as) {
  if (parts_.pipeline.traits().marks_snapshots && table == sent_as) return;
  marked_ = {table, sent_as};
  const std::string_view text = psprintf("%u %u %u", current_.xid, table, sent_as);
  parts_.pipeline.emitter().message(&current_, {.lsn = parts_.context->write_location,
                                                .transactional = true,
                                                .prefix = kMarkPrefix,
                                                .content = text,
                                                .text = text});
}

void Transactions::write_timestamp() {
  timestamp_configuration_ = parts_.pipeline.configuration_number();
  const FormatTraits& traits = parts_.pipeline.traits();
  if (!traits.shows_timestamps) return;
  timestamp_.clear();
  timestamp_.put('"');
  if (traits.fixes_settings) {
    put_timestamptz(timestamp_, commit_time_of(txn_), 0, TimeStyle::kJson);
  } else {
    local_time_.put(timestamp_, commit_time_of(txn_), session_timezone);
  }
  timestamp_.put('"');
  current_.timestamp = timestamp_.view();
}

}  // namespace wal2json
