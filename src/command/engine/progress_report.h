#pragma once

// Tells the user how far the copies have got: in a bar on a terminal, and elsewhere in a line every
// half minute.

#include "command/engine/metrics.h"

namespace wal2json::command {

struct CopyFigures {
  uint64_t rows = 0;
  uint64_t estimated_rows = 0;  // 0 for tables that were never analyzed
  uint64_t tables_left = 0;
  double rows_a_second = 0;
};

// Such as "1200 of about 5100 rows, 300 rows/s, 2 tables and 13 s left".
std::string describe(const CopyFigures& figures);

class ProgressReport {
 public:
  explicit ProgressReport(Metrics& metrics) : metrics_(metrics) {}
  ~ProgressReport() { end(); }
  ProgressReport(const ProgressReport&) = delete;
  ProgressReport& operator=(const ProgressReport&) = delete;

  // Adds a table to the current round of copies, or starts a round with it.
  void expect(uint64_t estimated_rows, uint64_t rows_copied_earlier);
  void count(uint64_t rows);
  void show_if_due(size_t tables_left);
  void end();

 private:
  Metrics& metrics_;
  std::optional<Clock::time_point> start_;
  Clock::time_point last_shown_;
  uint64_t rows_since_start_ = 0;
};

}  // namespace wal2json::command
