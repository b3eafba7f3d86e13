#pragma once

// Writes the pieces of copies, with the markers around them, and keeps the tables' progress true.

#include "command/engine/copy_plan.h"
#include "command/engine/joiner.h"
#include "command/engine/progress_report.h"

namespace wal2json::command {

class PieceWriter {
 public:
  struct Parts {
    const Pipeline& pipeline;
    Writer& writer;
    CopyPlan& plan;
    CopyTasks& tasks;
    Joiner& joiner;
    ProgressReport& report;
  };

  explicit PieceWriter(const Parts& parts);

  // The stream must have passed the chunk's piece. Gives false if that is of no use, and so the
  // task has been cancelled.
  bool write(Task& task, Chunk& chunk, CopyStream& copies);

  void finish_table_if_done(Oid table);

 private:
  bool fits_stream(Task& task, CopyStream& copies);
  bool begin_piece(Task& task);
  void write_rows(Task& task, std::string_view lines);
  void end_piece(Task& task, const PieceEnd& end);
  void finish_leaf_if_done(const Task& task, const PieceEnd& end);
  TableState& state_of(const Task& task) const;

  Parts parts_;
  Tracker& tracker_;
  Records& records_;
  const TakeChange write_;
};

}  // namespace wal2json::command
