#pragma once

// A sink whose messages are the values that a function returns. They are written one behind the
// other, each with the header of a text value, and so are returned with no copy.

#include "plugin/server/server.h"

#include "plugin/rows/server_buffer.h"
#include "wal2json/format/emitter.h"

namespace wal2json {

class ResultQueue final : public Sink {
 public:
  // Records are joined as in the stream: up to the batch size, unless one alone is larger.
  ResultQueue(const Options& options, const ErrorDetails& errors)
      : batch_size_(options.batch_size), buffer_(makeStringInfo(), errors, TextRule(options)) {}

  Buffer& open() override;
  void close() override;
  void close_and_flush() override;
  void flush() override;

  // Whether it is time to flush and to take the values. The limit is small so that they stay in the
  // processor's cache, and so that a record of the largest size still fits behind them.
  bool is_full() const { return buffer_.size() >= size_t{32} << 10; }

  // Of all that was ever written to it.
  size_t total_size() const { return earlier_size_ + buffer_.size(); }

  // The next value, which lasts until the next call. Null leaves the queue ready for more records.
  const text* take();

 private:
  void end_value(size_t end);

  size_t batch_size_;
  ServerBuffer buffer_;
  std::optional<size_t> value_start_;  // of the header of the value that is being written
  size_t record_start_ = 0;
  size_t taken_ = 0;
  size_t earlier_size_ = 0;
};

}  // namespace wal2json
