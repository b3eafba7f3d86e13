#pragma once

// Rows in memory. Each value is PostgreSQL's text of it, whether it came from the source or from a
// file, so keys, rewrites and `verify` all compare the same thing.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "command/model/value_text.h"

namespace wal2json::command::delta {

class RowBatch {
 public:
  using Value = std::optional<std::string_view>;

  // A batch that is full becomes one of Parquet's row groups.
  static constexpr size_t kMostBytes = size_t{8} << 20;

  explicit RowBatch(size_t width = 0) : width_(width) {}

  size_t width() const { return width_; }
  size_t rows() const { return rows_; }
  size_t text_size() const { return text_.size(); }
  size_t memory() const { return text_.size() + spans_.size() * sizeof(Span); }
  bool is_full() const { return memory() >= kMostBytes; }

  // They are all NULL. Gives the number of the first.
  size_t add_rows(size_t count) {
    spans_.resize((rows_ += count) * width_);
    return rows_ - count;
  }

  // Gives the new row's number.
  size_t add_row_of(const RowBatch& other, size_t row) {
    const size_t added = add_rows(1);
    for (size_t column = 0; column < width_; ++column) set(added, column, other.at(row, column));
    return added;
  }

  // It lasts until the next change. One that is absent counts as NULL.
  Value at(size_t row, size_t column) const {
    const Span span = spans_[row * width_ + column];
    return span.size >= kAbsent ? Value() : Value({text_.data() + span.start, span.size});
  }

  // The source has not sent it.
  bool is_absent(size_t row, size_t column) const {
    return spans_[row * width_ + column].size == kAbsent;
  }

  // `append` adds the value to the text that it is given.
  void write(size_t row, size_t column, const auto& append) {
    const auto start = static_cast<uint32_t>(text_.size());
    append(text_);
    spans_[row * width_ + column] = {start, static_cast<uint32_t>(text_.size() - start)};
  }

  // The value must be another batch's.
  void set(size_t row, size_t column, Value value) {
    if (value) return write(row, column, [&](std::string& text) { text += *value; });
    spans_[row * width_ + column] = {};
  }

  void set(size_t row, size_t column, const Cell& cell, const DataType& type) {
    if (cell.kind == Cell::Kind::kValue)
      return write(row, column, [&](std::string& text) { append_text(cell, type, text); });
    spans_[row * width_ + column] = {0, cell.is_sent() ? kNull : kAbsent};
  }

  void share(size_t row, size_t column, size_t earlier_row) {
    spans_[row * width_ + column] = spans_[earlier_row * width_ + column];
  }

  // It keeps its memory.
  void clear() {
    rows_ = 0;
    spans_.clear();
    text_.clear();
  }

 private:
  static constexpr uint32_t kNull = UINT32_MAX;
  static constexpr uint32_t kAbsent = UINT32_MAX - 1;

  struct Span {
    uint32_t start = 0;
    uint32_t size = kNull;
  };

  size_t width_;
  size_t rows_ = 0;
  std::vector<Span> spans_;
  std::string text_;
};

}  // namespace wal2json::command::delta
