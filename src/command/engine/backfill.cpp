#include "command/engine/backfill.h"

#include "command/base/json.h"
#include "command/engine/copy_plan.h"

namespace wal2json::command {
namespace {

// As TrackedTable::copied_schema. It is stored, so its text must not change.
uint64_t digest_of_schema(const Table& table) {
  std::string text = table.json_name + key_of(table.schema);
  for (const Column& column : table.schema.columns) {
    text += fmt::format(R"("{}"{}{})", column.json_name, json::quote(column.type.name),
                        column.position);
  }
  return digest(text);
}

// The copies that were due when it began.
class CopyRound {
 public:
  CopyRound(const Pipeline& pipeline, Writer& writer)
      : pipeline_(pipeline),
        checkpoint_(pipeline.checkpoint),
        tracker_(pipeline.tracker),
        metrics_(pipeline.metrics),
        writer_(writer),
        plan_(plan_copies(pipeline, pipeline.session.tables())),
        progress_(plan_.tasks.size()) {}

  ~CopyRound() { show_progress(""); }
  CopyRound(const CopyRound&) = delete;
  CopyRound& operator=(const CopyRound&) = delete;

  // Gives false if tables were changed meanwhile in a way that calls for another round.
  bool run() {
    if (!plan_.tasks.empty()) {
      const CopyObstacles obstacles = pipeline_.session.look_ahead();
      if (obstacles.needs_new_list) return false;
      postpone(obstacles.postponed);
      refuse(obstacles.refused);
    }
    finish_copies_with_no_task();
    if (!plan_.tasks.empty()) copy_all();
    checkpoint_.stream.knows_all_tables = true;
    checkpoint_.stream.has_uncopied_rows = false;
    tracker_.expect_next_copy(plan_.next_due, next_position_);
    writer_.commit();
    return !needs_another_;
  }

 private:
  struct Progress {
    std::optional<Snapshot> snapshot;  // once its first rows have come
    uint64_t rows = 0;
    bool has_ended = false;
  };

  // The stream sends their rows meanwhile, which their copies must then replace.
  void postpone(const std::map<Oid, Lsn>& tables) {
    for (const auto& [table, position] : tables) {
      if (plan_.tasks_left.erase(table) == 0) continue;
      tracker_.apply(
          table,
          event::Outdated{"it was created or renamed in WAL that the stream has yet to pass"});
      next_position_ = std::min(next_position_, position);
    }
    drop_tasks_left_out();
  }

  void refuse(const std::map<Oid, Error>& tables) {
    for (const auto& [leaf, error] : tables) {
      const auto found = plan_.sent_as.find(leaf);
      if (found != plan_.sent_as.end() && plan_.tasks_left.erase(found->second) > 0)
        give_up(found->second, error, false);
    }
    drop_tasks_left_out();
  }

  void drop_tasks_left_out() {
    std::erase_if(plan_.tasks, [&](const CopyTask& task) {
      return !plan_.tasks_left.contains(task.table.sent_as);
    });
  }

  // Their last partition was stored just before an interruption.
  void finish_copies_with_no_task() {
    for (const auto& [table, count] : plan_.tasks_left) {
      if (count > 0) continue;
      tracker_.apply(table, event::CopyStarted{false});
      tracker_.apply(table, event::CopyFinished{});
    }
  }

  void copy_all() {
    metrics_.snapshot_rows = metrics_.snapshot_estimated_rows = 0;
    metrics_.snapshot_tables_left = plan_.tasks.size();
    for (const CopyTask& task : plan_.tasks)
      metrics_.snapshot_estimated_rows += task.table.estimated_rows;
    copies_ = pipeline_.session.copy(plan_.tasks, pipeline_.settings.jobs);
    while (metrics_.snapshot_tables_left > 0) {
      for (const Chunk& chunk : copies_->receive(kTick)) take(chunk);
      pipeline_.destination.flush();
      if (stop_requested()) leave(std::make_exception_ptr(Stopped()));
      commit_if_due();
      draw_progress();
    }
    copies_.reset();
  }

  // A copy that was cut short must be taken back, unless consumers can be told to discard it. But
  // a destination that commits in parts may be unable to hold a large table back.
  bool may_commit() const {
    const Abilities& abilities = pipeline_.destination.abilities;
    return abilities.has_copy_markers || abilities.commits_in_parts || open_copies_ == 0;
  }

  void commit_if_due() {
    if (may_commit() && writer_.is_commit_due(false)) writer_.commit();
  }

  [[noreturn]] void leave(const std::exception_ptr& reason) {
    if (may_commit()) writer_.commit(true);
    std::rethrow_exception(reason);
  }

  void take(const Chunk& chunk) {
    if (progress_[chunk.task].has_ended) return;
    switch (chunk.kind) {
      case Chunk::Kind::kStarted: return note_start(chunk.task);
      case Chunk::Kind::kFailure: return take_failure(chunk.task, chunk.failure);
      default: take_rows(chunk);
    }
    commit_if_due();
  }

  // The first task is committed at once, so that `status` shows what is going on.
  void note_start(size_t task) {
    const SelectedTable& table = plan_.tasks[task].table;
    if (!outdated_.contains(table.sent_as))
      tracker_.apply(table.sent_as, event::CopyStarted{table.is_whole()});
    if (task == 0 && may_commit()) writer_.commit();
  }

  void take_rows(const Chunk& chunk) try {
    const SelectedTable& table = plan_.tasks[chunk.task].table;
    Progress& progress = progress_[chunk.task];
    if (!progress.snapshot) open(chunk);
    uint64_t rows = 0;
    copies_->read(chunk, [&](const Change& change) {
      if (change.kind == Change::Kind::kSchema) note_schema(table, *change.table);
      writer_.write(change);
      rows += change.is_row() ? 1 : 0;
    });
    begun_.insert(table.sent_as);
    progress.rows += rows;
    metrics_.snapshot_rows += rows;
    tracker_.apply(table.sent_as, event::RowsCopied{rows});
    if (chunk.kind == Chunk::Kind::kLastRows) finish(chunk.task);
  } catch (const Error& error) {
    if (error.kind != Error::kTable) throw;
    set_aside(plan_.tasks[chunk.task].table.sent_as, error);
  }

  // A partition that has been attached or detached since it was listed is sent as another table
  // than planned. Its copy then spoils both of those, so both are copied again.
  void open(const Chunk& first) {
    const Snapshot& snapshot = progress_[first.task].snapshot.emplace(copies_->open(first));
    ++open_copies_;
    const Oid planned = plan_.tasks[first.task].table.sent_as;
    if (snapshot.sent_as == planned) return;
    checkpoint_.tables.try_emplace(snapshot.sent_as);
    redo(snapshot.sent_as);
    redo(planned);
  }

  // If a tree is altered between the copies of two partitions, the stream has the first one's rows
  // under the older schema, and a consumer that applied that would spoil the second one's.
  void note_schema(const SelectedTable& table, const Table& described) {
    const auto tracked = checkpoint_.tables.find(table.sent_as);
    if (tracked == checkpoint_.tables.end()) return;
    const uint64_t now = digest_of_schema(described);
    const uint64_t earlier = std::exchange(tracked->second.copied_schema, now);
    if (!table.is_whole() && earlier != 0 && earlier != now) redo(table.sent_as);
  }

  void end(size_t task) {
    progress_[task].has_ended = true;
    if (progress_[task].snapshot) --open_copies_;
    --metrics_.snapshot_tables_left;
  }

  void finish(size_t task) {
    const SelectedTable& table = plan_.tasks[task].table;
    const Snapshot& snapshot = progress_[task].snapshot.value();
    end(task);
    inform(fmt::format("copied {}: {}", table.label, count_of(progress_[task].rows, "row")));
    if (outdated_.contains(table.sent_as)) return;
    if (table.is_whole()) {
      // It has seen all that the table's earlier copies saw.
      std::erase_if(checkpoint_.tokens,
                    [&](const auto& token) { return token.second.table == table.sent_as; });
    } else {
      tracker_.apply(table.sent_as, event::PartitionCopied{table.oid});
    }
    checkpoint_.tokens[snapshot.token] = {table.sent_as, snapshot.until};
    if (--plan_.tasks_left[table.sent_as] == 0)
      tracker_.apply(table.sent_as, event::CopyFinished{});
  }

  // A table that has been dropped or renamed since it was listed is no error: the stream will tell.
  void take_failure(size_t task, const std::exception_ptr& failure) try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    if (error.kind != Error::kTable) leave(failure);
    const SelectedTable& table = plan_.tasks[task].table;
    if (progress_[task].snapshot || is_still_selected(table))
      return set_aside(table.sent_as, error);
    end(task);
    if (!table.is_whole()) return redo(table.sent_as);
    tracker_.apply(table.sent_as, event::Outdated{"it was no longer selected when its turn came"});
  }

  bool is_still_selected(const SelectedTable& table) const {
    return std::ranges::any_of(pipeline_.session.tables(), [&](const SelectedTable& listed) {
      return !listed.is_empty_root && (listed.oid == table.oid || listed.sent_as == table.oid);
    });
  }

  // Where consumers could not tell the part of a copy from a whole one, it is taken back if it can
  // be.
  void set_aside(Oid table, const Error& error) {
    const Abilities& abilities = pipeline_.destination.abilities;
    const bool was_begun = begun_.contains(table);
    if (was_begun && !abilities.has_copy_markers && !abilities.commits_in_parts &&
        abilities.commits_checkpoint) {
      throw FailedCopy{table, checkpoint_.tables.at(table).name, error};
    }
    for (size_t task = 0; task < plan_.tasks.size(); ++task) {
      if (plan_.tasks[task].table.sent_as != table || progress_[task].has_ended) continue;
      copies_->abandon(task);
      end(task);
    }
    give_up(table, error, was_begun);
  }

  void give_up(Oid table, const Error& error, bool was_begun) {
    if (!was_begun && can_leave_to_stream(table)) {
      warn(fmt::format("table {} is new, and is left to the stream: {}",
                       checkpoint_.tables.at(table).name.label(), error.what()),
           error.remedy);
      return tracker_.apply(table, event::Streamed{});
    }
    tracker_.set_aside(table, error, was_begun);
    plan_.next_due = std::min(plan_.next_due, checkpoint_.tables.at(table).state.due);
  }

  // Without a truncate no copy can follow the rows that the stream is about to send. If the table
  // is older than it seems, the stream will call it stale.
  bool can_leave_to_stream(Oid table) const {
    return plan_.created.contains(table) && !pipeline_.destination.abilities.can_truncate;
  }

  void redo(Oid table) {
    tracker_.apply(table, event::Outdated{"it or its partitions were changed during its copy"});
    outdated_.insert(table);
    needs_another_ = true;
  }

  void draw_progress() {
    if (Clock::now() - last_drawn_ < kTick) return;
    last_drawn_ = Clock::now();
    constexpr size_t kWidth = 24;
    const uint64_t rows = metrics_.snapshot_rows;
    const size_t tasks = plan_.tasks.size();
    const size_t done = tasks - metrics_.snapshot_tables_left;
    const uint64_t expected = metrics_.snapshot_estimated_rows;
    // A table that was never analyzed has no estimate.
    const size_t percent = expected > rows ? 100 * rows / expected : 100 * done / tasks;
    show_progress(fmt::format("[{:.<{}}] {}%, {} of {} tables, {} rows",
                              std::string(kWidth * percent / 100, '#'), kWidth, percent, done,
                              tasks, rows));
  }

  const Pipeline& pipeline_;
  Checkpoint& checkpoint_;
  Tracker& tracker_;
  Metrics& metrics_;
  Writer& writer_;
  CopyPlan plan_;
  std::vector<Progress> progress_;  // of each task
  std::unique_ptr<CopyStream> copies_;
  std::set<Oid> outdated_;      // while they were being copied, so that copy does not count
  Lsn next_position_ = kNever;  // at which a postponed copy is due
  std::set<Oid> begun_;         // the destination has had a part of their copies
  size_t open_copies_ = 0;
  bool needs_another_ = false;
  Clock::time_point last_drawn_;
};

}  // namespace

void backfill(const Pipeline& pipeline, Writer& writer) {
  while (!CopyRound(pipeline, writer).run()) continue;
}

}  // namespace wal2json::command
