#pragma once

// A table's Parquet files. Only this folder's sources need Arrow's headers.

#include <functional>
#include <memory>
#include <span>
#include <variant>

#include "command/destinations/delta/values/layout.h"
#include "command/destinations/delta/values/row_batch.h"
#include "command/store/store.h"

namespace arrow {
class Table;
}

namespace wal2json::command::delta {

// A value as a file's statistics order it.
using Bound = std::variant<int64_t, std::string>;

struct Range {
  Bound least;
  Bound greatest;
};

// Gives the layout a column for exact texts wherever these rows are the first to need one.
std::shared_ptr<arrow::Table> to_columns(const RowBatch& rows, Layout& layout);

class DataWriter {
 public:
  struct Written {
    uint64_t size = 0;
    std::string statistics;  // as an add action has them
  };

  DataWriter(Store& store, const std::string& key, const arrow::Table& first);
  ~DataWriter();
  DataWriter(const DataWriter&) = delete;
  DataWriter& operator=(const DataWriter&) = delete;

  bool has_columns_of(const arrow::Table& table) const;

  // As one row group.
  void add(const arrow::Table& table);

  Written finish(const Layout& layout);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

class DataReader {
 public:
  // It gets some rows, with a column for each field that was asked for, and the first one's number.
  using Take = std::function<void(const RowBatch& rows, uint32_t first)>;

  DataReader(Store& store, const std::string& key, uint64_t size);
  ~DataReader();
  DataReader(const DataReader&) = delete;
  DataReader& operator=(const DataReader&) = delete;

  int groups() const;

  // That of the group past the last one is the number of rows.
  uint32_t first_row_of(int group) const;

  // Nothing if the file does not say, or if the group has a NULL there.
  std::optional<Range> range_of(int group, const Field& field) const;

  // A column that the file lacks is NULL.
  void read(int group, std::span<const Field> fields, const Take& take);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace wal2json::command::delta
