#include "command/engine/copy_plan.h"

namespace wal2json::command {
namespace {

void track(const Pipeline& pipeline, const SelectedTable& table, CopyPlan& plan) {
  const StreamInfo& stream = pipeline.checkpoint.stream;
  const auto [entry, is_new] = pipeline.checkpoint.tables.try_emplace(table.sent_as);
  TrackedTable& tracked = entry->second;
  tracked.name = table.name_sent_as;
  tracked.gone_at.reset();
  const bool is_created = is_new && stream.knows_all_tables;
  if (is_created && pipeline.session.traits().leaves_new_tables_to_stream) {
    return pipeline.tracker.apply(table.sent_as, event::Streamed{});
  }
  if (is_created) plan.created.insert(table.sent_as);
  if (is_new) pipeline.tracker.apply(table.sent_as, event::NeverSent{});

  // A stream that does not tell of tables may have sent rows of a table that is not tracked.
  const bool may_have_rows =
      stream.has_uncopied_rows || (is_created && !pipeline.session.traits().sends_schema_changes);
  const bool copy_would_add_to_them =
      !tracked.state.is_stale && !pipeline.destination.abilities.has_copy_markers;
  if (needs_copy(tracked.state) && may_have_rows && copy_would_add_to_them) {
    pipeline.tracker.apply(table.sent_as, event::Outdated{"it has not been copied yet"});
  }
}

// A tree's first copy goes by partition, so that it can be shared out and resumed. A later one must
// be of the whole, since it also has to discard the rows of partitions that have left.
void add_task(CopyPlan& plan, SelectedTable table, const TableState& state, bool takes_partitions) {
  size_t& count = plan.tasks_left[table.sent_as];
  if (state.copied_partitions.contains(table.oid)) return;
  plan.sent_as[table.oid] = table.sent_as;
  if (state.is_stale || !takes_partitions) {
    table.oid = table.sent_as;
    table.label = table.label_sent_as;
  }
  if (!plan.tasks.empty() && plan.tasks.back().table.oid == table.oid) {
    plan.tasks.back().table.estimated_rows += table.estimated_rows;
    return;
  }
  plan.tasks.push_back({std::move(table), state.is_stale});
  ++count;
}

// Its gone may never come, as the stream may not tell of tables.
void release_unlisted_tables(const Pipeline& pipeline, const std::vector<SelectedTable>& tables) {
  std::set<Oid> listed;
  for (const SelectedTable& table : tables) listed.insert(table.sent_as);
  for (const auto& [oid, tracked] : pipeline.checkpoint.tables) {
    if (tracked.state.phase != Phase::kSetAside || listed.contains(oid)) continue;
    pipeline.tracker.apply(oid, event::Outdated{"it is no longer selected"});
  }
}

}  // namespace

// The partitions of one root follow each other in the list.
CopyPlan plan_copies(const Pipeline& pipeline, const std::vector<SelectedTable>& tables) {
  CopyPlan plan;
  for (const SelectedTable& table : tables) track(pipeline, table, plan);
  release_unlisted_tables(pipeline, tables);
  const WallTime now = wall_time();
  bool has_live_table = false;
  for (const SelectedTable& table : tables) {
    const TableState& state = pipeline.checkpoint.tables.at(table.sent_as).state;
    if (state.phase == Phase::kLive) {
      has_live_table = true;
    } else if (state.due > now) {
      plan.next_due = std::min(plan.next_due, state.due);
    } else {
      add_task(plan, table, state, pipeline.destination.abilities.takes_partitions);
    }
  }
  for (CopyTask& task : plan.tasks) task.may_wait = !has_live_table;
  return plan;
}

}  // namespace wal2json::command
