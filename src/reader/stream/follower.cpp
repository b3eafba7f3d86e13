#include "reader/stream/follower.h"

namespace wal2json::reader {
namespace {

constexpr size_t kLargestHeld = size_t{4} << 20;
// Opening a topic takes long enough for a transaction of many tables to outlast Kafka's timeout.
// One below this size has too few tables for that, and is spared the counting of its records.
constexpr size_t kLargestUncounted = size_t{8} << 10;
constexpr Milliseconds kBetweenLooksAtTheClock = 25ms;

}  // namespace

Follower::Follower(Replication& replication, Writer& writer, XidWatch& xids, Metrics& metrics,
                   std::optional<Lsn> until, bool copies_wait)
    : replication_(replication),
      writer_(writer),
      xids_(xids),
      metrics_(metrics),
      until_(until),
      needs_copies_(copies_wait),
      committed_(writer.state().position) {}

Follower::Outcome Follower::run() {
  while (!must_leave()) {
    replication_.acknowledge(writer_.acknowledgeable());
    const bool awaits_commit = writer_.has_uncommitted_records();
    for (Message& message : replication_.receive(awaits_commit ? kBetweenLooksAtTheClock : kTick)) {
      take(message);
      if (must_leave()) break;
    }
    writer_.flush();
    if (is_caught_up_) xids_.update();
    commit_if_due();
  }
  if (is_past_end_ && until_) writer_.write_departures(*until_);
  xids_.update();
  const bool goes_on = needs_copies_ && !stop_requested() && writer_.state().partly_held.empty();
  if (may_commit()) commit(!goes_on);
  return goes_on ? Outcome::kNeedsCopies : Outcome::kFinished;
}

bool Follower::has_reached_end() const {
  return is_past_end_ || (until_ && writer_.state().position >= *until_);
}

// What standard output has been given cannot be taken back, so there a transaction is finished.
bool Follower::must_leave() const {
  if (is_large_) return stop_requested() && writer_.destination().traits.outlives_process;
  return stop_requested() || has_reached_end() ||
         (needs_copies_ && writer_.state().partly_held.empty());
}

void Follower::take(Message& message) {
  writer_.note_server_time(message.sent_at);
  if (message.kind == Message::Kind::kData) return take_data(message);
  if (message.kind == Message::Kind::kFailure) {
    if (may_commit()) commit(true);
    std::rethrow_exception(message.failure);
  }
  if (!is_between_transactions()) return;
  writer_.advance(message.lsn);
  is_caught_up_ = true;
  is_urgent_ |= message.kind == Message::Kind::kUrgent && message.lsn > committed_;
}

void Follower::take_data(Message& message) {
  const Ending ending = ending_of(message.data.bytes);
  const bool is_end = ending != Ending::kInTransaction;
  if (is_between_transactions() && metrics_.are_served()) {
    latest_commit_time_ = commit_time_of(message.data.bytes).value_or(Metrics::Time::clock::now());
    if (metrics_.behind_since.load() == Metrics::Time())
      metrics_.behind_since = latest_commit_time_;
  }
  is_caught_up_ = false;
  held_bytes_ += message.data.bytes.size();
  held_.push_back(std::move(message.data));

  if (!is_large_) {
    const bool is_resumed = !writer_.state().partly_held.empty();
    if (is_resumed || (!is_end && held_bytes_ > kLargestHeld)) {
      start_large_transaction();
    } else if (is_end) {
      is_past_end_ = until_ && message.lsn > *until_;
      if (!is_past_end_ && held_bytes_ > kLargestUncounted) allow_parts();
    } else {
      return;
    }
    if (is_past_end_) return;
  }
  write_held();
  if (is_end) {
    is_large_ = false;
    writer_.advance(message.lsn);
    if (ending == Ending::kCommit) writer_.evidence().last_commit = message.lsn;
    needs_copies_ |= writer_.take_news_of_stale_table();
  }
  commit_if_due();
}

void Follower::start_large_transaction() {
  const std::optional<Lsn> commit_lsn = commit_lsn_of(held_.front().bytes);
  is_past_end_ = until_ && commit_lsn >= until_;
  if (is_past_end_) return;
  commit(false);
  is_large_ = true;
  allow_parts();
}

void Follower::allow_parts() {
  if (!writer_.destination().traits.has_topics) return;
  if (const auto commit_lsn = commit_lsn_of(held_.front().bytes))
    writer_.start_in_parts(*commit_lsn);
}

void Follower::write_held() {
  for (const CopyData& data : held_) writer_.write_changes(data.bytes);
  held_.clear();
  held_bytes_ = 0;
}

void Follower::commit_if_due() {
  if (may_commit() && (is_urgent_ || writer_.is_commit_due(is_caught_up_))) commit(false);
}

void Follower::commit(bool is_last) {
  writer_.commit(is_last);
  replication_.acknowledge(writer_.acknowledgeable());
  committed_ = writer_.state().position;
  is_urgent_ = false;
  // In a backlog, the next transaction is no older than the last one.
  metrics_.behind_since = is_caught_up_ ? Metrics::Time() : latest_commit_time_;
}

}  // namespace wal2json::reader
