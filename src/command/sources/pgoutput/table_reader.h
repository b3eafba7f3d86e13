#pragma once

// Reads a table's rows with COPY, and writes them as a snapshot of the plugin's has them.

#include "command/sources/pgoutput/printer.h"

namespace wal2json::command::pgoutput {

class TableReader {
 public:
  TableReader(const Setup& setup, Outline outline);

  const Outline& outline() const { return plan_->outline; }

  // The COPY, under any row filters. `conditions` may be empty, and `rest` follows them.
  std::string command(const Ask& ask, std::string conditions, std::string_view rest = "") const;

  // These give one line each, or none if the format has no such record.
  std::string start_marker(Lsn lsn, Lsn until);
  std::string stop_marker();
  std::string description();

  // Takes one of the COPY's messages.
  void add_row(std::string_view row);
  uint64_t rows() const { return rows_; }

  // The text of a column of the last row, by its place in the outline.
  std::string_view last_value(size_t place) const { return tuple_->text(place); }

  // The rows that have been added since the last call, after any line that `take_lines` was given.
  size_t size() const { return lines_.size() + printer_.line().size(); }
  void add_line(std::string_view line);
  std::string take_lines();

 private:
  SnapshotSubject subject() const;
  void split(std::string_view row);

  Printer printer_;
  const std::unique_ptr<const Plan> plan_;
  SnapshotRecords records_;
  Transcoder* const transcoder_;
  std::string converted_;
  const std::unique_ptr<Tuple> tuple_ = std::make_unique<Tuple>();
  std::string unescaped_;
  std::string lines_;
  Lsn lsn_ = 0;
  uint64_t rows_ = 0;
};

// A commit is in the stream before it is visible, and holds its locks until then. So a snapshot
// that is taken after this sees every change of those tables that had been streamed. Throws
// TableIsBusy.
void wait_for_writers(const std::set<Oid>& tables, const Ask& ask);

// The table, and the partitions whose rows come with its OID.
std::set<Oid> with_leaves(const Catalog& catalog, Oid table);

}  // namespace wal2json::command::pgoutput
