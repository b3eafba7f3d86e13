#pragma once

// One table's rows as the source has them, whether or not readers see them yet. After an error of
// the kind kTable it is of no use until it has been cleared.

#include "command/destinations/delta/rows/pending_rows.h"

namespace wal2json::command::delta {

// What all tables share.
struct Workshop {
  Store& store;
  const uint64_t file_size;
  Places places;
};

class TableRows {
 public:
  TableRows(Workshop& workshop, std::string folder, TableSchema schema, Layout layout);

  const TableSchema& schema() const { return schema_; }
  const Layout& layout() const { return layout_; }
  const std::string& folder() const { return files_.folder(); }

  // The files follow only when they must, since a rewrite or a copy may well come first.
  void follow(const TableSchema& schema);

  void add(const Change& change);
  void clear(const std::string& folder);
  void remove_partition(Oid partition);

  size_t memory() const { return pending_ ? pending_->memory() : 0; }

  // Writes the changes that are in memory. The first keeps that memory and the open file for more.
  void flush();
  void close();

  void adopt(const Files& files) { files_.adopt(files); }
  void move_to(const std::string& folder);

  // Gives the files that have all its rows now.
  Files finish();

  // Gives whether there was anything to merge.
  bool compact();

  // It is called before the first use of the files since finish(), and may adopt others.
  std::function<void()> before_use;

 private:
  void use_files();
  void follow_now();
  void rewrite(const TableSchema& schema);
  void merge(const std::vector<FileId>& sources);

  const uint64_t file_size_;
  TableSchema schema_;
  std::optional<TableSchema> next_schema_;
  Layout layout_;
  TableFiles files_;
  RowIndex index_;
  std::optional<PendingRows> pending_;
  std::optional<Appender> appender_;
  bool is_in_use_ = false;
};

}  // namespace wal2json::command::delta
