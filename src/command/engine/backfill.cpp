#include "command/engine/backfill.h"

#include <ranges>

namespace wal2json::command {
namespace {

// More than one range for each job evens out their sizes.
constexpr size_t kRangesForEachJob = 4;

// Beyond one for each job: tasks whose last pieces wait for the stream.
constexpr size_t kMostFinishedTasks = 32;

constexpr uint64_t kRowsOfLargeTable = 100'000;

// The stream waits while the tables are listed, so that may take only this share of the time.
constexpr int kTimePerListTime = 5;

// A table that keeps going stale must not keep a run from ending.
constexpr int kMostTriesAfterEnd = 3;

}  // namespace

Backfill::Backfill(const Pipeline& pipeline, Writer& writer)
    : pipeline_(pipeline),
      checkpoint_(pipeline.checkpoint),
      tracker_(pipeline.tracker),
      writer_(writer),
      tasks_(pipeline),
      joiner_(pipeline, writer, tasks_),
      report_(pipeline.metrics),
      pieces_({pipeline, writer, plan_, tasks_, joiner_, report_}) {
  const bool is_first_list = checkpoint_.tables.empty();
  if (pipeline.settings.takes_snapshots) plan();
  has_first_copies_ = !plan_.empty();
  if (has_first_copies_) {
    if (is_first_list && !pipeline.destination.abilities.keeps_history) describe_tables();
    writer_.commit();  // so that `status` and `recopy` know the tables
    inform(fmt::format("copying {} beside the stream", count_of(plan_.size(), "table")));
  }
  rest_if_idle();
  tracker_.on_restart = [this](Oid table) { restart(table); };
}

Backfill::~Backfill() {
  tracker_.on_restart = nullptr;
}

// A table's turn may come hours later. By then only its earlier schema shows that it, or a column,
// is one that the destination has under another name.
void Backfill::describe_tables() {
  const auto tables = std::views::keys(plan_);
  pipeline_.session.describe({tables.begin(), tables.end()}, [&](const Change& schema) {
    pipeline_.destination.write(schema);
    if (pipeline_.destination.wants_commit()) writer_.commit();
  });
}

void Backfill::restart(Oid table) {
  plan_.erase(table);
  tasks_.cancel(table);
}

// A copy waits for the rest of a transaction that is stored in part.
bool Backfill::step(ChangeStream& stream) {
  if (!checkpoint_.partly_stored.empty()) return false;
  if (tracker_.is_copy_due() && Clock::now() >= next_list_) plan();
  const bool has_taken_chunk = take_next_chunk();
  for (const uint64_t task : tasks_.sweep()) copies_->abandon(task);
  start_tasks(stream);
  report_.show_if_due(plan_.size());
  rest_if_idle();
  return has_taken_chunk;
}

void Backfill::rest_if_idle() {
  if (!plan_.empty() || tasks_.size() > 0 || tracker_.is_copy_due()) return;
  report_.end();
  copies_.reset();
  chunks_.clear();
  failure_seen_at_.reset();
  if (std::exchange(has_rested_, true)) return;
  if (has_first_copies_ || writer_.has_uncommitted()) writer_.commit();
  pipeline_.destination.after_copies();
  if (has_first_copies_) inform("no copy is left to make");
}

// What has been written is committed first, as the server may have gone.
void Backfill::plan() {
  if (writer_.has_uncommitted()) writer_.commit();
  const auto start = Clock::now();
  const auto is_wanted = [&](Oid table) {
    return !tries_after_end_ || ++(*tries_after_end_)[table] <= kMostTriesAfterEnd;
  };
  add_wishes(plan_copies(pipeline_, plan_, is_wanted));
  next_list_ = start + kTimePerListTime * (Clock::now() - start);
}

// A table's changes wait for its copy, so small tables go before all else.
void Backfill::add_wishes(const std::vector<Oid>& tables) {
  std::deque<CopyTasks::Wish> urgent;
  for (const Oid table : tables) {
    const std::map<Oid, SelectedTable>& listed = plan_.at(table).leaves;
    const auto& unread = checkpoint_.tables.at(table).state.progress.unread;
    uint64_t& rows = plan_.at(table).estimated_rows;
    for (const auto& [leaf, rest] : unread) {
      const uint64_t estimate = listed.contains(leaf) ? listed.at(leaf).estimated_rows : 0;
      report_.expect(estimate, rest.rows_copied);
      rows += estimate;
    }
    auto& wishes = !is_large(table) ? urgent : tasks_.wishes;
    wishes.push_back({table, table});  // which finishes it if nothing is unread
    for (const auto& [leaf, rest] : unread) wishes.push_back({table, leaf});
  }
  tasks_.wishes.insert(tasks_.wishes.begin(), urgent.begin(), urgent.end());
}

// A table that was never analyzed has no estimate, and shows its size only as it is copied.
bool Backfill::is_large(Oid table) const {
  const auto planned = plan_.find(table);
  if (planned == plan_.end()) return false;
  const TableState& state = checkpoint_.tables.at(table).state;
  const uint64_t copied =
      state.progress.scope == CopyProgress::Scope::kWhole ? state.rows_copied : 0;
  return std::max(planned->second.estimated_rows, copied) >= kRowsOfLargeTable;
}

// Between two pieces, a task gives up its job to a small table. That of another small one does so
// only for a first turn.
void Backfill::yield_if_wanted(Task& task) {
  std::deque<CopyTasks::Wish>& wishes = tasks_.wishes;
  if (task.is_over || task.columns.empty() || wishes.empty() || copies_->has_idle_job()) return;
  const Oid next = wishes.front().table;
  const auto planned = plan_.find(next);
  if (planned == plan_.end() || next == task.sent_as || is_large(next)) return;
  if (checkpoint_.position < planned->second.ready_at) return;
  if (is_large(task.sent_as)) return tasks_.put_off(task);
  if (!needs_copy(checkpoint_.tables.at(next).state)) return;
  task.is_over = true;
  wishes.insert(
      std::ranges::find_if(wishes, [&](const auto& wish) { return is_large(wish.table); }),
      {task.sent_as, task.leaf});
}

bool Backfill::wind_up() {
  if (!tries_after_end_) {
    tries_after_end_.emplace();
    tracker_.end_pauses();
  }
  return plan_.empty() && !tracker_.is_copy_due();
}

bool Backfill::is_in_piece() {
  bool is_in_one = false;
  tasks_.for_each(0, [&](const Task& task) { is_in_one |= task.is_writing; });
  return is_in_one;
}

// A wish stays at the front for as long as it leads to a task.
void Backfill::start_tasks(ChangeStream& stream) {
  const size_t most_tasks = pipeline_.settings.copies.jobs + kMostFinishedTasks;
  while (!tasks_.wishes.empty() && tasks_.size() < most_tasks && Clock::now() >= next_start_) {
    const CopyTasks::Wish wish = tasks_.wishes.front();
    const auto planned = plan_.find(wish.table);
    if (planned != plan_.end()) {
      if (checkpoint_.position < planned->second.ready_at) return;
      if (std::optional<KeyRange> range = free_range(wish)) {
        if ((copies_ && !copies_->has_idle_job()) || !is_destination_ready(wish.table)) return;
        start_task(wish, std::move(*range), stream);
        continue;
      }
    }
    tasks_.wishes.pop_front();
    finish_if_done(wish.table);
  }
}

void Backfill::finish_if_done(Oid table) try {
  pieces_.finish_table_if_done(table);
} catch (const Error& error) {
  if (error.kind != Error::kTable) throw;
  tracker_.set_aside(table, error);
}

bool Backfill::is_destination_ready(Oid table) {
  const TrackedTable& tracked = checkpoint_.tables.at(table);
  const CopyProgress::Scope scope = tracked.state.progress.scope;
  if (tracked.sent_name.empty() || scope == CopyProgress::Scope::kPartitions) return true;
  return pipeline_.destination.prepare_copy(Table::named(tracked.sent_name),
                                            scope == CopyProgress::Scope::kWhole);
}

void Backfill::start_task(CopyTasks::Wish wish, KeyRange range, ChangeStream& stream) {
  const TrackedTable& tracked = checkpoint_.tables.at(wish.table);
  const UnreadRows& unread = tracked.state.progress.unread.at(wish.leaf);
  const PlannedCopy& planned = plan_.at(wish.table);
  const CopySettings& settings = pipeline_.settings.copies;
  const bool is_shared_out = settings.jobs > 1 && unread.ranges.size() < settings.jobs &&
                             !planned.split_leaves.contains(wish.leaf);
  const auto listed = planned.leaves.find(wish.leaf);
  Task& task = tasks_.add({.leaf = wish.leaf,
                           .sent_as = wish.table,
                           .columns = unread.columns,
                           .range = std::move(range),
                           .ways = is_shared_out ? kRangesForEachJob * settings.jobs : 1});
  task.is_empty_root = listed != planned.leaves.end() && listed->second.is_empty_root;
  task.must_see = tracked.altered_by;
  if (tracked.state.phase != Phase::kCopying) tracker_.apply(wish.table, event::CopyStarted{});
  if (!copies_) copies_ = pipeline_.session.copy(settings, [&stream] { stream.wake(); });
  copies_->start(task);
}

std::optional<KeyRange> Backfill::free_range(CopyTasks::Wish wish) {
  const auto& leaves = checkpoint_.tables.at(wish.table).state.progress.unread;
  if (!leaves.contains(wish.leaf)) return std::nullopt;
  const UnreadRows& unread = leaves.at(wish.leaf);
  const auto is_free = [&](const KeyRange& range) {
    return tasks_.find(wish.table, wish.leaf, &range) == nullptr;
  };
  for (const Key& key : unread.rows) {
    if (is_free(KeyRange::of_one_row(key))) return KeyRange::of_one_row(key);
  }
  const auto found = std::ranges::find_if(unread.ranges, is_free);
  return found != unread.ranges.end() ? std::optional(*found) : std::nullopt;
}

// A failure waits for the stream as a piece does, since that may tell that the table is gone.
bool Backfill::take_next_chunk() {
  if (!copies_) return false;
  if (chunks_.empty()) std::ranges::move(copies_->receive(), std::back_inserter(chunks_));
  if (chunks_.empty()) return false;
  Chunk& chunk = chunks_.front();
  if (Task* task = tasks_.find(chunk.task)) {
    if (chunk.failure && !failure_seen_at_) {
      note_failure(chunk.failure);
      return true;
    }
    const Lsn until = chunk.start ? chunk.start->until : failure_seen_at_.value_or(0);
    if (checkpoint_.position < until) return false;
    try {
      if (chunk.failure) std::rethrow_exception(chunk.failure);
      if (!pieces_.write(*task, chunk, *copies_)) next_start_ = Clock::now() + kTick;
      yield_if_wanted(*task);
    } catch (const Error& error) {
      if (error.kind != Error::kTable) throw;
      take_table_error(*task, error);
    }
    // Standard output cannot take back what a failure would leave uncommitted.
    if (!pipeline_.destination.abilities.commits_checkpoint) writer_.commit();
  }
  chunks_.pop_front();
  failure_seen_at_.reset();
  return true;
}

void Backfill::note_failure(const std::exception_ptr& failure) try {
  std::rethrow_exception(failure);
} catch (const Error& error) {
  if (error.kind != Error::kTable) {
    writer_.commit(true);
    throw;
  }
  failure_seen_at_ = pipeline_.session.now();
}

void Backfill::take_table_error(Task& task, const Error& error) {
  const Oid table = task.sent_as;
  const TrackedTable& tracked = checkpoint_.tables.at(table);
  const bool has_begun = tracked.state.progress.scope != CopyProgress::Scope::kNone;
  if (dynamic_cast<const KeyHasChanged*>(&error) != nullptr) {
    return tracker_.apply(table, event::Outdated{"its key was changed during its copy"});
  }
  if (dynamic_cast<const TableIsBusy*>(&error) != nullptr &&
      (has_begun || plan_.at(table).may_wait)) {
    return tasks_.put_off(task);
  }
  const bool is_selected = std::ranges::any_of(pipeline_.session.tables(), [&](const auto& listed) {
    return !listed.is_empty_root && listed.oid == task.leaf && listed.sent_as == table;
  });
  if (!is_selected) {
    // An empty root is in every list, so its tries must back off.
    const std::string cause = "it was no longer selected when its turn came";
    return task.is_empty_root ? tracker_.apply(table, event::WentStale{cause})
                              : tracker_.apply(table, event::Outdated{cause});
  }
  std::vector<Task*> holders;
  tasks_.for_each(table, [&](Task& each) { holders.push_back(&each); });
  tracker_.set_aside(table, error);
  for (Task* holder : holders) joiner_.release(*holder, nullptr);
}

}  // namespace wal2json::command
