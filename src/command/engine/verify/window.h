#pragma once

// A table is read in the destination at one position, and in the source a moment later. This
// follows the stream, to tell which of its rows are changed in between.

#include "command/engine/verify/digests.h"
#include "command/model/source.h"

namespace wal2json::command::verify {

// A row of a change as a TextRow, which lasts until the next. A cell that was not sent is NULL.
class RowTexts {
 public:
  TextRow of(const Row& row, const TableSchema& schema);

 private:
  std::string bytes_;
  std::vector<size_t> ends_;
  std::vector<std::optional<std::string_view>> values_;
};

class Window {
 public:
  explicit Window(Observer& source) : stream_(source.changes()), start_(source.start()) {}

  // The earliest position from which the table's changes can still be told.
  Lsn earliest(Oid table) const;

  // Of the transactions from `start` to `end`. Gives nothing if they do more to the table than
  // change some of its rows.
  std::optional<ChangingRows> changes_of(const TableSchema& schema, Lsn start, Lsn end);

  // Passes over what has come, so that the server need not keep its WAL.
  void keep_up() { receive(0ms); }

 private:
  void receive(Milliseconds timeout);
  void take(const Change& change);
  void note_change(Oid table, const Change& change);
  bool note_row(const Change& change, ChangingRows& changing);

  ChangeStream& stream_;
  const Lsn start_;
  Lsn position_ = 0;
  Lsn commit_ = 0;  // of the current transaction
  bool is_in_transaction_ = false;
  std::map<Oid, Lsn> last_commits_;

  // While changes_of() runs.
  const TableSchema* schema_ = nullptr;
  Lsn from_ = 0;
  std::optional<ChangingRows> changing_;

  Row old_row_;
  Row new_row_;
  RowTexts texts_;
};

}  // namespace wal2json::command::verify
