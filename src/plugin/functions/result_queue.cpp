#include "plugin/functions/result_queue.h"

namespace wal2json {
namespace {

// What lies between one value and the bytes of the next: padding, and room for a header.
std::string_view gap_after(size_t end) {
  return std::string_view("        ").substr(0, INTALIGN(end) - end + VARHDRSZ);
}

}  // namespace

Buffer& ResultQueue::open() {
  const size_t end = buffer_.size();
  buffer_.start_record_at(end);
  if (value_start_) {
    buffer_.put('\n');
  } else {
    value_start_ = INTALIGN(end);
    buffer_.advance_to(buffer_.reserve(2 * size_t{VARHDRSZ}) + gap_after(end).size());
  }
  record_start_ = buffer_.size();
  return buffer_;
}

void ResultQueue::close() {
  if (batch_size_ == 0) return flush();
  const size_t batch_start = *value_start_ + VARHDRSZ;
  if (record_start_ == batch_start || buffer_.size() - batch_start <= batch_size_) return;

  // The record does not fit in its batch, so it starts the next one.
  const size_t line_break = record_start_ - 1;
  end_value(line_break);
  buffer_.replace(line_break, 1, gap_after(line_break));
  value_start_ = INTALIGN(line_break);
}

void ResultQueue::close_and_flush() {
  close();
  flush();
}

void ResultQueue::flush() {
  if (value_start_) end_value(buffer_.size());
}

void ResultQueue::end_value(size_t end) {
  SET_VARSIZE(buffer_.data() + *value_start_, end - *value_start_);
  value_start_.reset();
}

const text* ResultQueue::take() {
  if (taken_ >= buffer_.size()) {
    taken_ = 0;
    earlier_size_ += buffer_.size();
    buffer_.shrink_if_huge();
    buffer_.start_record_at(0);
    return nullptr;
  }
  const auto* value = reinterpret_cast<const text*>(buffer_.data() + taken_);
  taken_ += INTALIGN(VARSIZE(value));
  return value;
}

}  // namespace wal2json
