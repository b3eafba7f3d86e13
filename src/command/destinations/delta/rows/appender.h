#pragma once

// Adds rows to a table, in new files.

#include "command/destinations/delta/rows/table_files.h"

namespace wal2json::command::delta {

class Appender {
 public:
  // A file is finished once its values have so many bytes of text.
  Appender(TableFiles& files, Layout& layout, uint64_t file_size)
      : files_(files), layout_(layout), file_size_(file_size) {}

  void add(const RowBatch& rows);

  // A batch with room for one more row, which is written along with the rest of it.
  RowBatch& gathering();

  // All its rows are then among the table's files.
  void close();

  // Hears of the rows as they are written, with the first one's place.
  std::function<void(const RowBatch&, Place)> on_written;

 private:
  void finish_file();

  TableFiles& files_;
  Layout& layout_;
  const uint64_t file_size_;
  RowBatch gathered_{layout_.fields().size()};

  // Of the open file.
  std::optional<DataWriter> writer_;
  std::string name_;
  Place next_;
  uint64_t text_size_ = 0;
};

}  // namespace wal2json::command::delta
