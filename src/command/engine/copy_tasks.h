#pragma once

// The tasks that jobs are working on, and the tables that wait for one. The backfill starts tasks
// and writes their pieces, while the joiner gives them the stream's changes to hold.

#include <deque>
#include <list>

#include "command/base/spool.h"
#include "command/engine/writer.h"

namespace wal2json::command {

struct Task : CopyTask {
  bool is_empty_root = false;
  uint32_t must_see = 0;  // the table's TrackedTable::altered_by at its start

  // The changes to its range since its start, but for those that a stored piece has seen.
  Spool held;

  // The forms of the table's rows in the stream and in its pieces. With two, those do not fit.
  std::set<uint64_t> shapes;

  // Of any table, until the first piece tells the name of this one.
  std::set<std::string> truncated_names;

  std::optional<PieceStart> piece;  // the latest
  bool is_writing = false;          // the destination has the start of that piece

  // It stays in the list until the next sweep, since it may be in use when it is cancelled.
  bool is_over = false;
};

// A digest of all that a table's rows depend on: its name, its key, its columns and their types.
uint64_t shape_of(std::string_view json_name, const TableSchema& schema);

// Of the column with that name, or 0 if there is none.
uint64_t position_of(std::string_view json_name, const TableSchema& schema);

class CopyTasks {
 public:
  struct Wish {
    Oid table;
    Oid leaf;
  };

  explicit CopyTasks(const Pipeline& pipeline) : tracker_(pipeline.tracker) {}

  Task& add(CopyTask task);
  Task* find(uint64_t id);

  // The one that has this range, or with none any one of that partition's.
  Task* find(Oid table, Oid leaf, const KeyRange* range = nullptr);

  // Calls `visit` with each task of the table, or with 0 of any table.
  void for_each(Oid table, const std::function<void(Task&)>& visit);

  // What it has not stored is to be read again.
  void cancel(Task& task);
  void cancel(Oid table, std::optional<Oid> leaf = std::nullopt);

  // Likewise for one that is between two pieces, but after all else that is waiting.
  void put_off(Task& task);

  // Removes those that are over, and gives their ids.
  std::vector<uint64_t> sweep();
  size_t size() const { return tasks_.size(); }

  // The partitions that may have a range with no task, the most urgent first.
  std::deque<Wish> wishes;

 private:
  Tracker& tracker_;
  std::list<Task> tasks_;
  uint64_t last_id_ = 0;
};

}  // namespace wal2json::command
