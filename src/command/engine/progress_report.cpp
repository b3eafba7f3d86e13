#include "command/engine/progress_report.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kBetweenLines = 30s;
constexpr size_t kBarWidth = 10;

std::string time_text(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

std::string describe(const CopyFigures& figures) {
  const auto& [rows, estimated_rows, tables_left, rate] = figures;
  const std::string tables = count_of(tables_left, "table");
  if (estimated_rows <= rows || rate <= 0) {
    return fmt::format("{}, {:.0f} rows/s, {} left", count_of(rows, "row"), rate, tables);
  }
  return fmt::format("{} of about {} rows, {:.0f} rows/s, {} and {} left", rows, estimated_rows,
                     rate, tables, time_text(static_cast<double>(estimated_rows - rows) / rate));
}

void ProgressReport::expect(uint64_t estimated_rows, uint64_t rows_copied_earlier) {
  if (!start_) {
    start_ = last_shown_ = Clock::now();
    metrics_.snapshot_rows = metrics_.snapshot_estimated_rows = rows_since_start_ = 0;
  }
  metrics_.snapshot_estimated_rows += estimated_rows;
  metrics_.snapshot_rows += rows_copied_earlier;
}

void ProgressReport::count(uint64_t rows) {
  metrics_.snapshot_rows += rows;
  rows_since_start_ += rows;
}

void ProgressReport::show_if_due(size_t tables_left) {
  metrics_.snapshot_tables_left = tables_left;
  const auto now = Clock::now();
  if (!start_ || now - last_shown_ < (can_show_progress() ? kTick : kBetweenLines)) return;
  last_shown_ = now;
  const CopyFigures figures{metrics_.snapshot_rows, metrics_.snapshot_estimated_rows, tables_left,
                            static_cast<double>(rows_since_start_) /
                                std::chrono::duration<double>(now - *start_).count()};
  if (!can_show_progress()) return inform("copying: " + describe(figures));
  const size_t done =
      figures.rows < figures.estimated_rows ? kBarWidth * figures.rows / figures.estimated_rows : 0;
  show_progress(fmt::format("[{:.<{}}] {}", std::string(done, '#'), kBarWidth, describe(figures)));
}

void ProgressReport::end() {
  metrics_.snapshot_tables_left = 0;
  if (std::exchange(start_, std::nullopt)) show_progress("");
}

}  // namespace wal2json::command
