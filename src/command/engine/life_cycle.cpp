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

class Transition {
 public:
  Transition(TableState& state, WallTime now) : state_(state), now_(now) {}

  void operator()(event::Streamed) { state_ = {.phase = Phase::kLive, .is_stale = false}; }
  void operator()(event::NeverSent) {
    state_ = {.is_stale = false, .cause = "it has not been copied yet"};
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
    state_ = {.rows_copied = state_.rows_copied, .cause = event.cause, .due = now_};
  }

  void operator()(event::CopyStarted event) {
    if (!event.is_whole && state_.is_stale) return;
    if (event.is_whole) state_.rows_copied = 0;
    state_.phase = Phase::kCopying;
  }

  void operator()(event::RowsCopied event) { state_.rows_copied += event.count; }

  void operator()(event::PartitionCopied event) {
    if (state_.phase == Phase::kCopying) state_.copied_partitions.insert(event.partition);
  }

  // A copy that was outdated while it ran does not count.
  void operator()(event::CopyFinished) {
    if (state_.phase != Phase::kCopying) return;
    state_ = {.phase = Phase::kLive,
              .is_stale = false,
              .rows_copied = state_.rows_copied,
              .repeats = state_.repeats,
              .copied_at = now_};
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
  void make_stale() {
    state_.is_stale = true;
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
