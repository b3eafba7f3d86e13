#include "command/engine/follower.h"

namespace wal2json::command {
namespace {

constexpr size_t kLargestHeld = size_t{4} << 20;

// A transaction of many tables can make a destination overdue, so it must be allowed to commit in
// parts. One below this size has too few tables for that, and is spared the counting of its
// changes.
constexpr size_t kLargestUncounted = size_t{8} << 10;

constexpr Milliseconds kBetweenLooksAtTheClock = 25ms;
constexpr Milliseconds kBetweenLooksForRequests = 1s;

}  // namespace

Follower::Follower(const Pipeline& pipeline, Writer& writer, Backfill& backfill,
                   ChangeStream& stream, std::optional<Lsn> until)
    : checkpoint_(pipeline.checkpoint),
      destination_(pipeline.destination),
      tracker_(pipeline.tracker),
      metrics_(pipeline.metrics),
      writer_(writer),
      backfill_(backfill),
      stream_(stream),
      join_([&backfill](const Change& change) { backfill.take(change); }),
      admit_([this](const Change& change) { writer_.admit(change, join_); }),
      write_(destination_.abilities.needs_unique_keys
                 ? [this](const Change& change) { deferred_inserts_.take(change, admit_); }
                 : admit_),
      until_(until) {
  if (until) stream.expect_end(*until);
}

Follower::Outcome Follower::run() {
  for (bool has_work = true; !must_leave();) {
    acknowledge();
    const Milliseconds patience = writer_.has_uncommitted() ? kBetweenLooksAtTheClock : kTick;
    for (Batch& batch : stream_.receive(has_work ? 0ms : patience)) {
      take(batch);
      // Once a batch has been passed over, the stream cannot go on.
      if (must_leave()) return leave();
    }
    has_work = !is_large_ && writer_.let_destination_work();
    has_work |= !is_large_ && backfill_.step(stream_);
    destination_.flush();
    commit_if_due();
    look_for_requests();
  }
  return leave();
}

Follower::Outcome Follower::leave() {
  while (is_past_end_ && !stop_requested() && writer_.let_destination_work()) commit_if_due();
  const Outcome outcome = stop_requested() ? Outcome::kStopped
                          : is_past_end_   ? Outcome::kReachedEnd
                                           : Outcome::kReload;
  if (may_commit()) commit(true);
  return outcome;
}

// For a stream that has got to `until_`. A copy ends at a later position, so the stream goes on
// until the last one has.
bool Follower::may_end() {
  if (!stream_.has_told_all()) return false;
  tracker_.write_departures(until_.value());
  tracker_.take_findings();
  if (!backfill_.wind_up()) return false;
  writer_.settle();
  return backfill_.wind_up();
}

// What cannot be taken back is written to the end of its transaction. New options must wait for the
// rest of a transaction that is stored in part, and should for that of a piece.
bool Follower::must_leave() {
  if (is_large_) return stop_requested() && destination_.abilities.commits_checkpoint;
  is_past_end_ = is_past_end_ || (until_ && checkpoint_.position >= *until_ && may_end());
  if (stop_requested() || is_past_end_) return true;
  return reload_requested() && checkpoint_.partly_stored.empty() && !backfill_.is_in_piece();
}

void Follower::take(Batch& batch) {
  if (batch.has_changes()) return take_changes(batch);
  if (batch.kind == Batch::Kind::kFailure) {
    if (may_commit()) commit(true);
    std::rethrow_exception(batch.failure);
  }
  if (!is_between_transactions()) return;
  writer_.advance(batch.position);
  is_caught_up_ = true;
  is_urgent_ |= batch.kind == Batch::Kind::kUrgent && batch.position > writer_.committed_position();
}

void Follower::take_changes(Batch& batch) {
  const Batch::Kind kind = batch.kind;
  const Lsn position = batch.position;
  const bool is_end = kind != Batch::Kind::kUnfinished;
  if (is_between_transactions() && metrics_.are_served()) note_lag(batch);
  is_caught_up_ = false;
  held_bytes_ += batch.bytes.size();
  held_.push_back(std::move(batch));

  if (!is_large_) {
    const bool is_resumed = !checkpoint_.partly_stored.empty();
    if (is_resumed || (!is_end && held_bytes_ > kLargestHeld)) {
      start_large_transaction();
    } else if (is_end) {
      is_past_end_ = until_ && position > *until_ && may_end();
      if (!is_past_end_ && held_bytes_ > kLargestUncounted) allow_parts();
    } else {
      return;
    }
    if (is_past_end_) return;
  }
  write_held();
  if (is_end) {
    is_large_ = false;
    writer_.advance(position);
    if (kind == Batch::Kind::kCommitted) checkpoint_.history.last_commit = position;
  }
  commit_if_due();
}

// Where a begin has no time, that of its arrival stands in.
void Follower::note_lag(const Batch& first) {
  const std::optional<Change> begin = stream_.begin_of(first);
  latest_commit_time_ = begin ? begin->commit_time() : Metrics::Time();
  if (latest_commit_time_ == Metrics::Time()) latest_commit_time_ = Metrics::Time::clock::now();
  if (metrics_.behind_since.load() == Metrics::Time()) metrics_.behind_since = latest_commit_time_;
}

std::optional<Lsn> Follower::commit_lsn() const {
  const std::optional<Change> begin = stream_.begin_of(held_.front());
  return begin ? begin->lsn() : std::nullopt;
}

void Follower::start_large_transaction() {
  is_past_end_ = until_ && commit_lsn() >= until_ && may_end();
  if (is_past_end_) return;
  commit(false);
  is_large_ = true;
  allow_parts();
}

void Follower::allow_parts() {
  if (!destination_.abilities.commits_in_parts) return;
  if (const auto lsn = commit_lsn()) writer_.start_in_parts(*lsn);
}

void Follower::write_held() {
  for (const Batch& batch : held_) stream_.read(batch, write_);
  held_.clear();
  held_bytes_ = 0;
}

void Follower::look_for_requests() {
  if (is_large_ || stop_requested() || Clock::now() - last_look_ < kBetweenLooksForRequests) return;
  tracker_.take_requests();
  last_look_ = Clock::now();
}

void Follower::commit_if_due() {
  if (may_commit() && (is_urgent_ || writer_.is_commit_due(is_caught_up_))) commit(false);
}

void Follower::commit(bool is_last) {
  writer_.commit(is_last);
  acknowledge();
  is_urgent_ = false;
  // In a backlog, the next transaction is no older than the last one.
  metrics_.behind_since = is_caught_up_ ? Metrics::Time() : latest_commit_time_;
}

void Follower::acknowledge() {
  stream_.acknowledge(destination_.acknowledgeable(writer_.committed_position()));
}

}  // namespace wal2json::command
