#include "command/engine/life_cycle.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kLongestBackoff = 15min;

// A copy that stays right for this long, and for twice its own pause, ends a run of repeats.
constexpr Milliseconds kCalm = 1min;

// Nothing, 2 s, 4 s and so on.
Milliseconds backoff(uint32_t setbacks) {
  if (setbacks == 0) return 0s;
  return std::min<Milliseconds>(1s * (int64_t{1} << std::min(setbacks, 20U)), kLongestBackoff);
}

using Scope = CopyProgress::Scope;

class Transition {
 public:
  Transition(TableState& state, WallTime now) : state_(state), now_(now) {}

  void operator()(event::Streamed) { start_afresh(Phase::kLive); }
  void operator()(event::NeverSent) {
    start_afresh(Phase::kWaiting);
    state_.cause = "it has not been copied yet";
  }

  void operator()(const event::WentStale& event) {
    make_stale();
    if (needs_copy(state_)) return;
    const bool was_calm = now_ - state_.copied_at > std::max(kCalm, 2 * backoff(state_.repeats));
    if (was_calm) state_.repeats = 0;
    const Milliseconds pause = backoff(state_.repeats++);
    state_.phase = Phase::kWaiting;
    state_.due = now_ + pause;
    state_.cause = event.cause;
    if (pause == 0s) return;
    state_.cause +=
        fmt::format(", {} times in a row soon after a copy, so copies back off", state_.repeats);
    state_.remedy = event.remedy;
  }

  void operator()(const event::Outdated& event) {
    const bool was_unsent = is_unsent(state_);
    make_stale();
    TableState earlier = start_afresh(Phase::kWaiting);
    state_.is_stale = !was_unsent;
    state_.progress = std::move(earlier.progress);
    state_.progress.has_gap = true;
    state_.rows_copied = earlier.rows_copied;
    state_.cause = event.cause;
    state_.due = now_;
  }

  void operator()(event::MayHaveRows) {
    make_stale();
    state_.progress.has_gap = true;
    if (!needs_copy(state_)) state_.phase = Phase::kWaiting;
  }

  void operator()(event::PartitionChanged event) {
    CopyProgress& progress = state_.progress;
    if (state_.phase == Phase::kLive) {
      state_.phase = Phase::kWaiting;
      state_.cause = "a partition has been attached or truncated";
      state_.due = now_;
      progress.scope = Scope::kPartitions;
    }
    UnreadRows& unread = progress.unread[event.partition];
    if (progress.scope == Scope::kWhole) state_.rows_copied -= unread.rows_copied;
    unread = {};
    unread.has_own_markers = progress.scope == Scope::kPartitions;
  }

  void operator()(event::CopyStarted) {
    state_.phase = Phase::kCopying;
    state_.progress.has_gap = true;
    state_.copied_at = now_;
  }

  void operator()(event::CopyAnnounced) {
    if (state_.phase != Phase::kCopying) return;
    state_.progress.scope = Scope::kWhole;
    state_.rows_copied = 0;
  }

  // A copy that was outdated while it ran does not count.
  void operator()(event::CopyFinished) {
    if (state_.progress.scope == Scope::kNone) return;
    const TableState earlier = start_afresh(Phase::kLive);
    state_.rows_copied = earlier.rows_copied;
    state_.repeats = earlier.repeats;
    state_.copied_at = now_;
  }

  // From now on the destination gets its changes with no rows to apply them to.
  void operator()(const event::CopyFailed& event) {
    make_stale();
    state_.phase = Phase::kSetAside;
    state_.cause = event.cause;
    state_.remedy = event.remedy;
    state_.due = now_ + backoff(++state_.failures);
  }

  void operator()(event::Interrupted) {
    if (state_.phase != Phase::kCopying) return;
    state_.phase = state_.failures > 0 ? Phase::kSetAside : Phase::kWaiting;
  }

  void operator()(event::PauseEnded) { state_.due = std::min(state_.due, now_); }

 private:
  // Gives the state as it was.
  TableState start_afresh(Phase phase) {
    TableState fresh;
    fresh.phase = phase;
    fresh.is_stale = false;
    std::swap(state_, fresh);
    return fresh;
  }

  // The partitions stay listed, since the stream may know of one that others cannot see yet.
  void make_stale() {
    state_.is_stale = true;
    state_.progress.scope = Scope::kNone;
    for (auto& [partition, unread] : state_.progress.unread) unread = {};
    state_.copied_partitions.clear();
  }

  TableState& state_;
  WallTime now_;
};

}  // namespace

TableState after(TableState state, const TableEvent& event, WallTime now) {
  std::visit(Transition(state, now), event);
  return state;
}

}  // namespace wal2json::command
