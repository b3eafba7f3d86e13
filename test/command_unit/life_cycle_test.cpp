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
  return after_all(state, {CopyStarted{}, CopyFinished{}}, now);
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
    {CopyStarted{false}, "copying copying copying set_aside"},
    {RowsCopied{1}, "waiting copying live set_aside"},
    {PartitionCopied{1}, "waiting copying live set_aside"},
    {CopyFinished{}, "waiting live live set_aside"},
    {CopyFailed{"failed"}, "set_aside set_aside set_aside set_aside"},
    {Interrupted{}, "waiting waiting live set_aside"},
    {PauseEnded{}, "waiting copying live set_aside"},
};

TEST(LifeCycle, TakesEachEventInEachPhase) {
  const TableState waiting = after({}, NeverSent{}, kStart);
  const TableState copying = after(waiting, CopyStarted{}, kStart);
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

TEST(LifeCycle, ResumesAFirstCopyWithItsOtherPartitions) {
  const TableState state =
      after_all({}, {NeverSent{}, CopyStarted{false}, RowsCopied{5}, PartitionCopied{7},
                     Interrupted{}, CopyStarted{false}, RowsCopied{2}});
  EXPECT_THAT(state.copied_partitions, ElementsAre(7));
  EXPECT_EQ(state.rows_copied, 7U);
  EXPECT_EQ(after_all(state, {Interrupted{}, CopyStarted{}}).rows_copied, 0U);
}

TEST(LifeCycle, DoesNotCountACopyThatWasOutdatedWhileItRan) {
  const TableState state =
      after_all({}, {NeverSent{}, CopyStarted{false}, PartitionCopied{7}, Outdated{"altered"},
                     CopyStarted{false}, PartitionCopied{8}, CopyFinished{}});
  EXPECT_EQ(state, (TableState{.cause = "altered", .due = kStart}));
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
  EXPECT_EQ(copied(state), (TableState{Phase::kLive, false, {}, 0, "", "", 0, 0, kStart}));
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

// Whether a table needs a copy, worked out from the events alone.
bool owes_copy_after(bool owes_copy, Phase before, const TableEvent& event) {
  if (std::holds_alternative<Streamed>(event)) return false;
  if (std::holds_alternative<CopyFinished>(event)) return owes_copy && before != Phase::kCopying;
  return owes_copy ||
         !(std::holds_alternative<RowsCopied>(event) ||
           std::holds_alternative<PartitionCopied>(event) ||
           std::holds_alternative<Interrupted>(event) || std::holds_alternative<PauseEnded>(event));
}

void expect_invariants(const TableState& state, WallTime now) {
  EXPECT_LE(state.due, now + 15min);
  if (state.phase == Phase::kLive) {
    EXPECT_TRUE(!state.is_stale && state.failures == 0 && state.copied_partitions.empty());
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
  bool owes_copy = true;
  for (int step = 0; step < 20'000 * wal2json::test::effort() && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    const TableEvent& event = random.pick(kTransitions).event;
    now += random.pick<Milliseconds>({0s, 1s, 30s, 20min});
    owes_copy = owes_copy_after(owes_copy, state.phase, event);
    state = after(state, event, now);
    EXPECT_EQ(state.phase != Phase::kLive, owes_copy);
    expect_invariants(state, now);
  }
}

}  // namespace
}  // namespace wal2json::command::test
