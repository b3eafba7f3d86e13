#include "command/sources/pgoutput/watch.h"

#include <ranges>

#include "command/pg/slots.h"

namespace wal2json::command::pgoutput {
namespace {

constexpr Milliseconds kBetweenLooks = 1s;

// However many tables there are, looking takes only so small a share of the time.
constexpr int kTimePerLookTime = 50;
constexpr int kTimePerExtraLookTime = 10;

// In a long backlog, the newest look stands for those that come after these.
constexpr size_t kMostWaitingLooks = 8;

constexpr Milliseconds kLongestWaitForCommit = 1s;

}  // namespace

// A commit of ours must not wait for a synchronous standby, which may be this very program. Nothing
// is made of one before the stream has passed it, and so before it is on disk.
CatalogWatch::CatalogWatch(const Setup& setup, Policy& policy, Connection sql)
    : setup_(setup), sql_(std::move(sql)), reader_(setup, policy, sql_) {
  sql_.query(setup.session_settings() + "; SET synchronous_commit = off");
  sql_.limit_waits(60s);
}

void CatalogWatch::keep_publications(bool has_slot) {
  if (!publisher_) publisher_.emplace(setup_, sql_);
  has_slot_ = has_slot;
}

std::optional<Publisher::Refusal> CatalogWatch::refusal_of(Oid table) const {
  if (!publisher_ || !publisher_->refusals().contains(table)) return std::nullopt;
  return publisher_->refusals().at(table);
}

std::set<Oid> CatalogWatch::refused_tables() const {
  if (!publisher_) return {};
  const auto tables = std::views::keys(publisher_->refusals());
  return {tables.begin(), tables.end()};
}

bool CatalogWatch::has_passing_refusal() const {
  return publisher_ && !std::ranges::all_of(std::views::values(publisher_->refusals()),
                                            &Publisher::Refusal::is_lasting);
}

void CatalogWatch::check_publications() {
  const Result found = sql_.query(setup_.queries.publications());
  std::set<std::string_view> missing(setup_.publications.begin(), setup_.publications.end());
  for (int row = 0; row < found.rows(); ++row) missing.erase(found.bytes(row, "pubname"));
  if (missing.empty()) return;
  throw Gap(fmt::format("publication {} does not exist, so its tables' changes are not sent",
                        in_quotes(*missing.begin())),
            "run wal2json drop, then ");
}

std::optional<Lsn> CatalogWatch::look(bool is_wanted) {
  const Clock::time_point start = Clock::now();
  Reading reading = reader_.read();
  const bool is_first = latest_.catalog == nullptr;
  const Clock::duration cost = is_first ? 0s : Clock::now() - start;
  if (requires_publications_ && reading.catalog != latest_.catalog) check_publications();
  may_be_out_of_step_ |= publisher_ && (reading.catalog != latest_.catalog || is_wanted ||
                                        !publisher_->refusals().empty());
  // What has been altered meanwhile is listed in the next round, or after the last in the next
  // look.
  for (int round = 0; may_be_out_of_step_ && round < 3; ++round) {
    may_be_out_of_step_ = publisher_->keep_in_step(*reading.catalog, has_slot_);
    if (may_be_out_of_step_) reading = reader_.read();
  }
  const bool has_changed = std::exchange(latest_, reading).catalog != reading.catalog;
  next_look_ = Clock::now() +
               std::max<Clock::duration>(kBetweenLooks, has_changed ? 0s : kTimePerLookTime * cost);
  next_extra_look_ = Clock::now() + kTimePerExtraLookTime * cost;
  if (!has_changed) (waiting_.empty() ? passed_ : waiting_.back().reading) = reading;
  if (!has_changed && !is_wanted) return std::nullopt;
  if (waiting_.size() - announced_ >= kMostWaitingLooks) waiting_.pop_back();
  return waiting_.emplace_back(Look{reading, flushed_moment(sql_).position}).position;
}

std::optional<Lsn> CatalogWatch::next_before(Lsn position) {
  if (announced_ == waiting_.size() || waiting_[announced_].position > position)
    return std::nullopt;
  return waiting_[announced_++].position;
}

CatalogWatch::Look CatalogWatch::take() {
  Look look = std::move(waiting_.front());
  waiting_.pop_front();
  --announced_;
  passed_ = look.reading;
  return look;
}

const Reading* CatalogWatch::first_that_saw(uint32_t xid) const {
  if (passed_.catalog != nullptr && passed_.snapshot.saw(xid)) return &passed_;
  const auto found = std::ranges::find_if(
      waiting_, [&](const Look& look) { return look.reading.snapshot.saw(xid); });
  return found != waiting_.end() ? &found->reading : nullptr;
}

bool CatalogWatch::confirms(const Facts& table, uint32_t xid) {
  if (const Reading* reading = first_that_saw(xid)) {
    const Facts* seen = reading->catalog->find(table.oid);
    return seen != nullptr && seen->stamp == table.stamp;
  }
  return read_snapshot(sql_).saw(xid) && is_current(setup_, table, sql_.asker());
}

std::shared_ptr<const Catalog> CatalogWatch::after(uint32_t xid, bool is_needed) {
  if (first_that_saw(xid) == nullptr && (is_needed || Clock::now() >= next_extra_look_)) {
    const auto deadline = Clock::now() + (is_needed ? kLongestWaitForCommit : 0ms);
    bool is_visible = false;
    while (is_visible = read_snapshot(sql_).saw(xid), !is_visible && Clock::now() < deadline)
      pause_for(1ms);
    if (is_visible) look();
  }
  const Reading* reading = first_that_saw(xid);
  return reading != nullptr ? reading->catalog : nullptr;
}

}  // namespace wal2json::command::pgoutput
