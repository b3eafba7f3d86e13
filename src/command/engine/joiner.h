#pragma once

// Joins the stream to the copies that run beside it. For a change to a table that is being copied:
//
//   If its row is in a range that   the change is
//   is stored                       sent
//   a task is working on            held. After the piece that has its row it is sent, unless that
//                                   piece's snapshot saw it
//   is unread, and has no task      dropped: a task's first piece sees all that was streamed before
//
// A piece is written only once the stream has passed all that it saw. So a stored range needs no
// further care, and the stream has told of any DDL that could spoil a piece before that is written.

#include "command/engine/copy_tasks.h"

namespace wal2json::command {

// Whether the stream has truncated the table that a task's first piece turns out to be of.
bool is_truncated(const Task& task, const PieceStart& piece);

class Joiner {
 public:
  Joiner(const Pipeline& pipeline, Writer& writer, CopyTasks& tasks);

  // For each change of the stream's.
  void take(const Change& change);

  // After a piece has been stored, or with no snapshot after the task has failed.
  void release(Task& task, const Snapshot* snapshot);

 private:
  struct Fate {
    enum class Kind : uint8_t { kSend, kHold, kDrop };

    bool operator==(const Fate&) const = default;

    Kind kind = Kind::kSend;
    Task* task = nullptr;  // that holds it
  };

  // With `lacks_values`, it is an insert that was made of an update and may not be whole.
  void route_row(const Change& row, bool lacks_values = false);
  void route_half(const Change& update, Records::Side side);
  Fate fate_of(const Change& row, Records::Side side);
  Fate fate_before_copy(const Change& row, TrackedTable& tracked);
  void read_row_again(const Change& insert);

  void take_schema(const Change& schema);
  void take_truncate(const Change& truncate);
  void take_stale(const Change& stale);
  bool take_stale_partition(const Change& stale, TrackedTable& tracked);

  void note_partition(const Change& change, TrackedTable& tracked);
  void hold(const Change& change, Task& task, bool lacks_values = false);
  void send(const Change& change);

  const Pipeline& pipeline_;
  Tracker& tracker_;
  Records& records_;
  Writer& writer_;
  CopyTasks& tasks_;

  // A transaction of which nothing is left is not sent, so its begin waits for the first change.
  std::string begin_;
  bool is_begin_due_ = false;
  bool has_left_out_ = false;
};

}  // namespace wal2json::command
