#pragma once

// How a source copies tables: in pieces, each of which is read under a snapshot of its own.

#include <algorithm>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "command/base/error.h"
#include "command/model/change.h"
#include "command/model/copy_progress.h"

namespace wal2json::command {

struct CopySettings {
  size_t jobs = 1;
  uint64_t piece_size = uint64_t{4} << 20;
  uint64_t rate = 0;  // the most bytes a second, or 0
};

// Which transactions a moment has seen. It takes xids of 32 bits, as the stream has them.
struct Snapshot {
  bool saw(uint32_t xid) const {
    return static_cast<int32_t>(next_xid - xid) > 0 && std::ranges::count(running, xid) == 0;
  }

  uint32_t next_xid = 0;
  std::vector<uint32_t> running;
};

// One job's work: a range of one table, piece after piece. Its first piece sees every change of
// that table that the stream had sent when the task was started.
struct CopyTask {
  uint64_t id = 0;
  Oid leaf = 0;  // the table that holds the rows
  Oid sent_as = 0;
  KeyColumns columns;  // if it is empty, the source chooses them
  KeyRange range;

  // If this is more than 1 and a second piece is needed, the task ends after the first, and says
  // where to split the rest.
  size_t ways = 1;
};

struct PieceStart {
  Snapshot snapshot;
  Lsn until = 0;  // past every commit that the snapshot saw

  // The table that its rows are sent as. The name is as Table::json_name.
  Oid sent_as = 0;
  std::string json_name;

  bool has_fixed_range = false;  // it is a partition, whose marker says for good which rows it has
  KeyColumns columns;       // empty if the table cannot be cut, so that this piece is all of it
  std::string description;  // its R record, if the format has one

  std::string marker;  // the line that it starts with
  size_t basis = 0;    // for is_outdated()
};

struct PieceEnd {
  std::optional<Key> cut_after;  // unless it goes to the end of the task's range
  std::vector<Key> split_keys;
  bool ends_task = true;
  std::string marker;  // for the source alone
};

// A piece of a table that can be cut is a single chunk. Those of different tasks come in any order.
struct Chunk {
  uint64_t task = 0;
  std::optional<PieceStart> start;
  std::string bytes;
  std::optional<PieceEnd> end;
  std::exception_ptr failure;  // which ends the task
};

// These failures of a task are of the kind kTable, as is any other that concerns just its table.
struct TableIsBusy : Error {
  using Error::Error;
};

struct KeyHasChanged : Error {
  using Error::Error;
};

class CopyStream {
 public:
  virtual ~CopyStream() = default;

  virtual bool has_idle_job() const = 0;
  virtual void start(const CopyTask& task) = 0;

  // Some more of its chunks may come.
  virtual void abandon(uint64_t task) = 0;

  // All that has come. It does not wait.
  virtual std::vector<Chunk> receive() = 0;

  // Whether the source would now read it differently, as when more of the table must be withheld.
  virtual bool is_outdated(const CopyTask& task, const PieceStart& piece) = 0;
};

}  // namespace wal2json::command
