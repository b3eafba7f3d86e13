#include "command/engine/life_cycle.h"

#include "common.h"
#include "support/random.h"

namespace wal2json::command::test {
namespace {

using namespace event;

constexpr WallTime kStart(1000h);

TableState after_all(TableState state, const std::vector<TableEvent>& events,
                     WallTime now = kStart) {
  for (const TableEvent& event : events) state = after(state, event, now);
  return state;
}

TableState copied(const TableState& state, WallTime now = kStart) {
  return after_all(state, {CopyStarted{}, CopyAnnounced{}, CopyFinished{}}, now);
}

struct Transitions {
  TableEvent event;
  std::string_view phases;  // that follow waiting, copying, live and set_aside
};

const std::vector<Transitions> kTransitions{
    {Streamed{}, "live live live live"},
    {NeverSent{}, "waiting waiting waiting waiting"},
    {WentStale{"stale"}, "waiting waiting waiting set_aside"},
    {Outdated{"outdated"}, "waiting waiting waiting waiting"},
    {CopyStarted{}, "copying copying copying copying"},
    {MayHaveRows{}, "waiting waiting waiting set_aside"},
    {PartitionChanged{1}, "waiting copying waiting set_aside"},
    {CopyAnnounced{}, "waiting copying live set_aside"},
    {CopyFinished{}, "waiting live live set_aside"},
    {CopyFailed{"failed"}, "set_aside set_aside set_aside set_aside"},
    {Interrupted{}, "waiting waiting live set_aside"},
    {PauseEnded{}, "waiting copying live set_aside"},
};

TEST(LifeCycle, TakesEachEventInEachPhase) {
  const TableState waiting = after({}, NeverSent{}, kStart);
  const TableState copying = after_all(waiting, {CopyStarted{}, CopyAnnounced{}});
  const std::array states{waiting, copying, copied(waiting), after(copying, CopyFailed{}, kStart)};
  std::set<size_t> covered;
  for (const auto& [event, expected] : kTransitions) {
    std::string phases;
    for (const TableState& state : states) {
      add_item(phases, name_of(after(state, event, kStart).phase), " ");
    }
    EXPECT_EQ(phases, expected) << "event " << event.index();
    covered.insert(event.index());
  }
  EXPECT_EQ(covered.size(), std::variant_size_v<TableEvent>);
}

TableState half_copied() {
  TableState state = after_all({}, {NeverSent{}, CopyStarted{}, CopyAnnounced{}});
  state.rows_copied = 5;
  state.progress.unread[7] = {.is_begun = true, .rows_copied = 2};
  return state;
}

TEST(LifeCycle, ResumesACopyWhereItWas) {
  EXPECT_EQ(after_all(half_copied(), {Interrupted{}, CopyStarted{}}), half_copied());
}

TEST(LifeCycle, DoesNotCountACopyThatWasOutdatedWhileItRan) {
  const TableState state = after_all(half_copied(), {Outdated{"altered"}, CopyFinished{}});
  EXPECT_TRUE(state.phase == Phase::kWaiting && state.is_stale);
  EXPECT_EQ(state.progress, (CopyProgress{.has_gap = true, .unread = {{7, {}}}}));
}

TEST(LifeCycle, CopiesOnlyThePartitionThatHasChangedAgain) {
  const TableState state = after(half_copied(), PartitionChanged{7}, kStart);
  EXPECT_EQ(state.progress, (CopyProgress{CopyProgress::Scope::kWhole, true, {{7, {}}}}));
  EXPECT_EQ(state.rows_copied, 3U);
}

TEST(LifeCycle, KnowsATableThatWasNeverSentThroughNewOptions) {
  EXPECT_TRUE(is_unsent(after_all({}, {NeverSent{}, CopyStarted{}, Outdated{"options"}})));
  EXPECT_FALSE(is_unsent(after_all({}, {NeverSent{}, MayHaveRows{}})));
}

TEST(LifeCycle, DoublesThePauseAfterEachFailureUpTo15Minutes) {
  TableState state;
  std::vector<int64_t> pauses;
  for (int failure = 0; failure < 100; ++failure) {
    state = after_all(state, {CopyStarted{}, CopyFailed{"denied", "Grant it."}});
    pauses.push_back((state.due - kStart) / 1s);
  }
  std::vector<int64_t> expected{2, 4, 8, 16, 32, 64, 128, 256, 512};
  expected.resize(100, 900);
  EXPECT_EQ(pauses, expected);
  EXPECT_EQ(state.cause + ": " + state.remedy, "denied: Grant it.");
  EXPECT_EQ(after(state, PauseEnded{}, kStart).due, kStart);
  EXPECT_EQ(copied(state), copied({}));
}

TEST(LifeCycle, KeepsATableSetAsideIfItsRetryIsInterrupted) {
  const TableState state = after_all({}, {CopyFailed{"denied"}, CopyStarted{}, Interrupted{}});
  EXPECT_EQ(state.phase, Phase::kSetAside);
  EXPECT_EQ(state.cause, "denied");
}

TEST(LifeCycle, BacksOffCopiesThatGoStaleAtOnce) {
  const WentStale stale{"no key", "Add one."};
  TableState state = after(copied({}), stale, kStart);
  EXPECT_EQ(state.due, kStart);
  EXPECT_EQ(state.cause + state.remedy, "no key");
  for (const Milliseconds pause : {2s, 4s, 8s}) {
    state = after(copied(state), stale, kStart);
    EXPECT_EQ(state.due, kStart + pause);
  }
  EXPECT_THAT(state.cause, HasSubstr("4 times in a row"));
  EXPECT_EQ(state.remedy, "Add one.");
  EXPECT_EQ(after(state, stale, kStart + 1s), state);
  EXPECT_EQ(after(state, Outdated{"that was asked for"}, kStart).due, kStart);
  EXPECT_EQ(after(copied(state), stale, kStart + 60s).due, kStart + 76s);
  EXPECT_EQ(after(copied(state), stale, kStart + 61s).due, kStart + 61s);
}

void expect_invariants(const TableState& state, WallTime now) {
  EXPECT_LE(state.due, now + 15min);
  if (state.phase == Phase::kLive) {
    EXPECT_TRUE(!state.is_stale && state.failures == 0 && state.progress == CopyProgress());
    EXPECT_EQ(state.cause + state.remedy, "");
  } else if (state.phase == Phase::kSetAside) {
    EXPECT_TRUE(state.is_stale && state.failures > 0 && !state.cause.empty());
  }
  EXPECT_EQ(copied(state, now).phase, Phase::kLive);
  EXPECT_NE(after(state, Interrupted{}, now).phase, Phase::kCopying);
}

TEST(LifeCycle, KeepsItsInvariantsOnARandomWalk) {
  wal2json::test::Random random;
  TableState state;
  WallTime now = kStart;
  for (int step = 0; step < 20'000 * wal2json::test::effort() && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const TableEvent& event = random.pick(kTransitions).event;
    now += random.pick<Milliseconds>({0s, 1s, 30s, 20min});
    const bool may_be_live = state.phase == Phase::kLive ||
                             std::holds_alternative<Streamed>(event) ||
                             (std::holds_alternative<CopyFinished>(event) &&
                              state.progress.scope != CopyProgress::Scope::kNone);
    state = after(state, event, now);
    EXPECT_TRUE(may_be_live || state.phase != Phase::kLive);
    expect_invariants(state, now);
  }
}

}  // namespace
}  // namespace wal2json::command::test
