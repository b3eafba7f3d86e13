#include "plugin/server/wal_history.h"

#include "plugin/server/versions.h"

extern "C" {
#include "access/timeline.h"
#include "access/xlog_internal.h"
}

namespace wal2json {
namespace {

// At the top of a page the server gives the place of the next record, behind a header that is not
// written yet. Flushing up to there would fail.
XLogRecPtr end_of_last_record() {
  const XLogRecPtr next = GetXLogInsertRecPtr();
  if (XLogSegmentOffset(next, wal_segment_size) == SizeOfXLogLongPHD) {
    return next - SizeOfXLogLongPHD;
  }
  return next % XLOG_BLCKSZ == SizeOfXLogShortPHD ? next - SizeOfXLogShortPHD : next;
}

bool is_in_earlier_timeline(const Moment& moment, const List* history) {
  for (int index = 0; index < list_length(history); ++index) {
    const auto* entry = static_cast<const TimeLineHistoryEntry*>(list_nth(history, index));
    if (entry->tli == moment.timeline) return moment.position <= entry->end;
  }
  return false;
}

}  // namespace

Moment current_moment() {
  Moment moment{.cluster = GetSystemIdentifier(), .database = MyDatabaseId};
  if (RecoveryInProgress()) {
    moment.position = GetXLogReplayRecPtr(&moment.timeline);
  } else {
    moment.timeline = timeline_of_primary();
    moment.position = end_of_last_record();
  }
  return moment;
}

// A commit on a standby is visible before its replay has ended.
XLogRecPtr end_of_visible_commits() {
  if (RecoveryInProgress()) return end_of_record_in_replay();
  const XLogRecPtr end = end_of_last_record();
  XLogFlush(end);
  return end;
}

void make_durable(const Moment& moment) {
  if (!RecoveryInProgress()) XLogFlush(moment.position);
}

std::optional<ForeignToken> first_foreign_token(const Snapshots& snapshots) {
  if (snapshots.tokens().empty()) return std::nullopt;
  const bool is_standby = RecoveryInProgress();  // and so may yet reach a later position
  const Moment now = current_moment();
  const List* history = readTimeLineHistory(now.timeline);
  size_t number = 0;
  for (const SnapshotToken& token : snapshots.tokens()) {
    ++number;
    const Moment& until = token.until;
    if (until.cluster != now.cluster) return ForeignToken{number, "is from another cluster"};
    if (until.database != now.database) return ForeignToken{number, "is from another database"};
    if (until.timeline != now.timeline && !is_in_earlier_timeline(until, history)) {
      return ForeignToken{number, "is from a timeline that this server has not followed that far"};
    }
    if (until.timeline == now.timeline && until.position > now.position && !is_standby) {
      return ForeignToken{number, "is from past the end of this server's WAL"};
    }
  }
  return std::nullopt;
}

}  // namespace wal2json
