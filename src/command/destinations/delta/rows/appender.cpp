#include "command/destinations/delta/rows/appender.h"

namespace wal2json::command::delta {

void Appender::add(const RowBatch& rows) {
  if (rows.rows() == 0) return;
  const std::shared_ptr<arrow::Table> columns = to_columns(rows, layout_);
  if (writer_ && !writer_->has_columns_of(*columns)) finish_file();
  if (!writer_) {
    name_ = fmt::format("part-{}.parquet", new_uuid());
    next_ = {files_.new_id()};
    writer_.emplace(files_.store(), files_.folder() + name_, *columns);
  }
  writer_->add(*columns);
  if (on_written) on_written(rows, next_);
  next_.row += rows.rows();
  text_size_ += rows.text_size();
  if (text_size_ >= file_size_ || next_.row * rows.width() >= kMostCellsInFile) finish_file();
}

RowBatch& Appender::gathering() {
  if (gathered_.is_full()) {
    add(gathered_);
    gathered_.clear();
  }
  return gathered_;
}

void Appender::close() {
  add(gathered_);
  gathered_.clear();
  if (writer_) finish_file();
}

void Appender::finish_file() {
  DataWriter::Written written = writer_.value().finish(layout_);
  writer_.reset();
  text_size_ = 0;
  files_.add(next_.file, {name_, written.size, milliseconds_now(), std::move(written.statistics)});
}

}  // namespace wal2json::command::delta
