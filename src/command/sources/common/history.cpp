#include "command/sources/common/history.h"

#include "command/pg/wal.h"

namespace wal2json::command {
namespace {

constexpr int kFirstMajorThatKeepsSlots = 17;

std::string timestamp_literal(ServerTime time) {
  return fmt::format("(timestamptz '2000-01-01 UTC' + {} * interval '1 us')", time);
}

// Reads the commits that the slot still has before `end`. Those that the destination holds must be
// among them, and none may be later than the time at which the server had got that far. That time
// is no use if it is a standby's, and a commit's own is no use if it is its origin's.
Lsn compare_commits(const PeekCommits& peek, const Slot& slot, const Checkpoint& checkpoint,
                    Lsn end) {
  const ServerHistory& history = checkpoint.history;
  const bool has_time = history.seen_at != 0 && checkpoint.stream.timeline != 0;
  const Result found = peek(
      end,
      fmt::format(
          "SELECT bool_or(end_lsn = '{}') AS has_last, bool_or(lsn = '{}') AS has_partly_stored,"
          " min(lsn) FILTER (WHERE is_local AND timestamp > {}) AS first_later FROM commits",
          lsn_text(history.last_commit), lsn_text(checkpoint.position),
          timestamp_literal(history.seen_at)));
  if (history.last_commit > slot.confirmed && !found.flag(0, "has_last")) return slot.confirmed;
  if (!checkpoint.partly_stored.empty() && !found.flag(0, "has_partly_stored"))
    return slot.confirmed;
  const Lsn first_later = has_time ? found.lsn(0, "first_later") : 0;
  return first_later != 0 ? first_later : kNever;
}

}  // namespace

Lsn end_of_shared_history(const PeekCommits& peek, Connection& replication, const Result& server,
                          const Slot& slot, const Checkpoint& checkpoint) {
  const uint64_t timeline = server.number(0, "timeline");
  const uint64_t stored_timeline = checkpoint.stream.timeline;
  const Lsn wal_end = server.lsn(0, "xlogpos");
  const bool has_switched = stored_timeline != 0 && stored_timeline != timeline;
  const Lsn switch_point =
      has_switched ? end_of_timeline(replication, timeline, stored_timeline).value_or(0) : kNever;
  const Lsn stored_end = end_of_what_is_stored(checkpoint);
  if (std::min(switch_point, wal_end) < stored_end) return std::min(switch_point, wal_end);
  const Lsn end =
      stored_end > slot.confirmed ? compare_commits(peek, slot, checkpoint, stored_end) : kNever;
  return std::min(switch_point, end);
}

// pg_upgrade gives template0 the old cluster's next transaction id as its frozen one. If that is
// the checkpoint's, the old cluster had nothing more for the destination.
bool is_upgrade_of(const Checkpoint& checkpoint, Connection& sql, const Slot& slot) {
  if (sql.major() < kFirstMajorThatKeepsSlots || checkpoint.history.next_xid == 0) return false;
  const Result frozen = sql.query(
      "SELECT max(datfrozenxid::text::int8) AS xid FROM pg_catalog.pg_database"
      " WHERE datname = 'template0'");
  return frozen.number(0, "xid") == static_cast<uint32_t>(checkpoint.history.next_xid) &&
         slot.confirmed > checkpoint.position && is_at_start_of_wal(sql, slot);
}

XidWatch::XidWatch(Connection& sql, Checkpoint& checkpoint, bool is_checkpoint_kept)
    : sql_(sql),
      checkpoint_(checkpoint),
      is_needed_(is_checkpoint_kept && sql.major() >= kFirstMajorThatKeepsSlots) {}

void XidWatch::ask_if_due() {
  if (!is_needed_ || expected_ || checkpoint_.position == asked_at_position_) return;
  if (Clock::now() - asked_at_ < 1s) return;
  asked_at_position_ = checkpoint_.position;
  asked_at_ = Clock::now();
  is_needed_ = sql_.try_asking([&] { expected_ = read_moment(sql_); });
}

void XidWatch::settle() {
  if (!expected_ || checkpoint_.position < expected_->position) return;
  checkpoint_.history.next_xid = expected_->next_xid;
  expected_.reset();
}

}  // namespace wal2json::command
