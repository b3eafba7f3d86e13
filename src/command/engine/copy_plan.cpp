#include "command/engine/copy_plan.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kBetweenLooksForCommit = 200ms;

class Planner {
 public:
  Planner(const Pipeline& pipeline, CopyPlan& plan)
      : pipeline_(pipeline),
        checkpoint_(pipeline.checkpoint),
        tracker_(pipeline.tracker),
        plan_(plan) {}

  std::vector<Oid> run(const std::function<bool(Oid)>& is_wanted) {
    forget_visible_commits();
    list_tables();
    release_unlisted_tables();
    std::vector<Oid> due;
    for (const Oid table : order_) {
      if (!plan_.contains(table) && is_due(table) && is_wanted(table)) due.push_back(table);
    }
    if (!due.empty()) refuse_what_would_fail(due);
    StreamInfo& stream = checkpoint_.stream;
    const Lsn now = !due.empty() || !stream.knows_all_tables ? pipeline_.session.now() : 0;
    for (const Oid table : due) add_to_plan(table, now);
    if (!std::exchange(stream.knows_all_tables, true)) stream.reselected_at = now;
    stream.has_uncopied_rows = false;
    tracker_.expect_next_copy(next_due_);
    return due;
  }

 private:
  // The list may not yet show a table as the stream has it. Such a table waits for a later list.
  void forget_visible_commits() {
    std::optional<Snapshot> snapshot;
    for (auto& [oid, tracked] : checkpoint_.tables) {
      if (tracked.altered_by == 0) continue;
      if (!snapshot) snapshot = pipeline_.session.snapshot();
      if (snapshot->saw(tracked.altered_by)) {
        tracked.altered_by = 0;
      } else if (needs_copy(tracked.state)) {
        next_due_ = wall_time() + kBetweenLooksForCommit;
      }
    }
  }

  void list_tables() {
    for (SelectedTable& table : pipeline_.session.tables()) {
      if (!listed_.contains(table.sent_as)) {
        order_.push_back(table.sent_as);
        track(table);
        has_live_table_ |= checkpoint_.tables.at(table.sent_as).state.phase == Phase::kLive;
      }
      listed_[table.sent_as].emplace(table.oid, table);
    }
  }

  void track(const SelectedTable& table) {
    const StreamInfo& stream = checkpoint_.stream;
    const Session::Traits traits = pipeline_.session.traits();
    const auto [entry, is_new] = checkpoint_.tables.try_emplace(table.sent_as);
    entry->second.name = table.name_sent_as;
    entry->second.gone_at.reset();
    const bool is_created = is_new && stream.knows_all_tables;
    if (is_created && traits.leaves_new_tables_to_stream) {
      return tracker_.apply(table.sent_as, event::Streamed{});
    }
    if (is_new) tracker_.apply(table.sent_as, event::NeverSent{});
    if (stream.has_uncopied_rows && is_unsent(entry->second.state)) {
      tracker_.apply(table.sent_as, event::MayHaveRows{});
    }
  }

  // Its gone may never come, as the stream may not tell of tables.
  void release_unlisted_tables() {
    for (const auto& [oid, tracked] : checkpoint_.tables) {
      if (tracked.state.phase != Phase::kSetAside || listed_.contains(oid)) continue;
      tracker_.apply(oid, event::Outdated{"it is no longer selected"});
    }
  }

  bool is_due(Oid table) {
    const TrackedTable& tracked = checkpoint_.tables.at(table);
    if (tracked.state.phase == Phase::kLive || tracked.altered_by != 0) return false;
    if (tracked.state.due <= wall_time()) return true;
    next_due_ = std::min(next_due_, tracked.state.due);
    return false;
  }

  // This is known before any change of theirs has been left to a copy.
  void refuse_what_would_fail(std::vector<Oid>& due) {
    const std::map<Oid, Error> unreadable = pipeline_.session.unreadable_tables();
    std::erase_if(due, [&](Oid table) {
      const std::optional<Error> error = refusal_of(table, unreadable);
      if (error) give_up(table, *error);
      return error.has_value();
    });
  }

  std::optional<Error> refusal_of(Oid table, const std::map<Oid, Error>& unreadable) const {
    const TrackedTable& tracked = checkpoint_.tables.at(table);
    const CopyProgress& progress = tracked.state.progress;
    const bool is_whole = progress.scope == CopyProgress::Scope::kNone;
    for (const auto& [leaf, listed] : listed_.at(table)) {
      const auto found = unreadable.find(leaf);
      if (found != unreadable.end() && (is_whole || progress.unread.contains(leaf)))
        return found->second;
    }
    if (!pipeline_.destination.abilities.keeps_history && has_unlike_partitions(table))
      return unlike_partitions();
    if (!is_whole || !tracked.state.is_stale || tracked.sent_name.empty()) return std::nullopt;
    return pipeline_.destination.refusal_of_copy(Table::named(tracked.sent_name));
  }

  bool has_unlike_partitions(Oid table) const {
    std::set<std::set<std::string>> shapes;
    for (const auto& [leaf, listed] : listed_.at(table)) {
      if (!listed.is_empty_root) shapes.emplace(listed.columns.begin(), listed.columns.end());
    }
    return shapes.size() > 1;
  }

  void give_up(Oid table, const Error& error) {
    tracker_.set_aside(table, error);
    next_due_ = std::min(next_due_, checkpoint_.tables.at(table).state.due);
  }

  void add_to_plan(Oid table, Lsn now) {
    PlannedCopy& planned = plan_[table] = {std::move(listed_.at(table)), now, !has_live_table_};
    TableState& state = checkpoint_.tables.at(table).state;
    CopyProgress& progress = state.progress;
    if (progress.scope != CopyProgress::Scope::kNone) return;
    const std::set<Oid> copied = std::exchange(state.copied_partitions, {});
    if (!copied.empty()) progress.scope = CopyProgress::Scope::kPartitions;
    progress.unread.clear();
    for (const auto& [leaf, listed] : planned.leaves) {
      if (!copied.contains(leaf)) progress.unread[leaf] = {.has_own_markers = !copied.empty()};
    }
  }

  const Pipeline& pipeline_;
  Checkpoint& checkpoint_;
  Tracker& tracker_;
  CopyPlan& plan_;

  std::vector<Oid> order_;
  std::map<Oid, std::map<Oid, SelectedTable>> listed_;  // as in CopyPlan
  bool has_live_table_ = false;
  WallTime next_due_ = WallTime::max();
};

}  // namespace

std::vector<Oid> plan_copies(const Pipeline& pipeline, CopyPlan& plan,
                             const std::function<bool(Oid)>& is_wanted) {
  return Planner(pipeline, plan).run(is_wanted);
}

}  // namespace wal2json::command
