#pragma once

// Copies the tables whose copies are due, beside the stream. It gives the jobs their tasks, and
// writes each piece between two of the stream's transactions. See joiner.h for how the two fit.

#include "command/engine/copy_plan.h"
#include "command/engine/piece_writer.h"

namespace wal2json::command {

class Backfill {
 public:
  // It lists the tables, which must be done before the stream is read.
  Backfill(const Pipeline& pipeline, Writer& writer);
  ~Backfill();
  Backfill(const Backfill&) = delete;
  Backfill& operator=(const Backfill&) = delete;

  // For each change of the stream's.
  void take(const Change& change) { joiner_.take(change); }

  // Call it between transactions. Gives whether it may have more to do at once.
  bool step(ChangeStream& stream);

  // For a run that has reached its end. Gives whether no copy is left to wait for.
  bool wind_up();

  // Whether leaving now would lose a part of a piece.
  bool is_in_piece();

  // The jobs wake the stream, so they must end first.
  void end_jobs() { copies_.reset(); }

 private:
  void plan();
  void describe_tables();
  void rest_if_idle();
  void add_wishes(const std::vector<Oid>& tables);
  void restart(Oid table);
  void start_tasks(ChangeStream& stream);
  void finish_if_done(Oid table);
  bool is_destination_ready(Oid table);
  void start_task(CopyTasks::Wish wish, KeyRange range, ChangeStream& stream);
  std::optional<KeyRange> free_range(CopyTasks::Wish wish);
  bool is_large(Oid table) const;
  void yield_if_wanted(Task& task);
  bool take_next_chunk();
  void note_failure(const std::exception_ptr& failure);
  void take_table_error(Task& task, const Error& error);

  const Pipeline& pipeline_;
  Checkpoint& checkpoint_;
  Tracker& tracker_;
  Writer& writer_;
  CopyPlan plan_;
  CopyTasks tasks_;
  Joiner joiner_;
  ProgressReport report_;
  PieceWriter pieces_;

  bool has_first_copies_ = false;  // some were due at the start
  bool has_rested_ = false;        // those have all ended
  std::deque<Chunk> chunks_;
  std::optional<Lsn> failure_seen_at_;  // of the first of those
  Clock::time_point next_list_;
  Clock::time_point next_start_;
  std::optional<std::map<Oid, int>> tries_after_end_;
  std::unique_ptr<CopyStream> copies_;  // while there is work
};

}  // namespace wal2json::command
