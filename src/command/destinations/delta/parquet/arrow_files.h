#pragma once

// A store's objects as Arrow's files, and Arrow's failures as our errors.

#include <arrow/io/interfaces.h>
#include <arrow/result.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>

#include "command/base/error.h"
#include "command/store/store.h"

namespace wal2json::command::delta {

// A failure comes of one table's file, so a new copy of that table mends it.
inline void checked(const arrow::Status& status) {
  if (!status.ok()) throw Error(Error::kTable, status.message());
}

template <typename Value>
Value checked(arrow::Result<Value> result) {
  checked(result.status());
  return std::move(result).ValueUnsafe();
}

// Arrow's own pool would keep much of what it frees.
inline arrow::MemoryPool* pool() {
  return arrow::system_memory_pool();
}

std::unique_ptr<parquet::arrow::FileReader> read_parquet(Store& store, const std::string& key,
                                                         uint64_t size);

std::unique_ptr<parquet::arrow::FileWriter> write_parquet(
    const arrow::Schema& schema, std::shared_ptr<arrow::io::OutputStream> output);

// It gathers small writes, and drops them once the upload has been destroyed.
std::shared_ptr<arrow::io::OutputStream> output_to(const std::shared_ptr<Upload>& upload);

}  // namespace wal2json::command::delta
