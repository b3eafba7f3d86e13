#include "plugin/decoding/message_writer.h"

namespace wal2json {

MessageWriter::MessageWriter(LogicalDecodingContext* context, const Options& options,
                             const ErrorDetails& errors)
    : context_(context),
      batch_size_(std::min(options.batch_size, kMaxRecordSize)),
      converts_(converts_for_client(options)),
      message_(context->out, errors, TextRule(options, context)),
      batch_(makeStringInfo(), errors, TextRule(options, context)) {}

Buffer& MessageWriter::open() {
  if (batch_size_ == 0) {
    prepare_message();
    message_.resume();
    return message_;
  }
  batch_.start_record_at(held_size_);
  if (held_size_ > 0) batch_.put('\n');
  return batch_;
}

// The newest record is always held, so that the message that ends a transaction is never empty.
void MessageWriter::close() {
  if (batch_size_ == 0) {
    message_.finish();
    send_message(Urgency::kMayWait);
    return;
  }
  if (held_size_ > 0 && batch_.size() > batch_size_) {
    at_position(held_lsn_, [this] { send_held_records(Urgency::kMayWait); });
    batch_.replace(0, held_size_ + 1, "");
  }
  held_size_ = batch_.size();
  held_lsn_ = context_->write_location;
}

// This record joins even a full batch: a second message here would also carry the end position,
// and a client that acknowledged the first would lose it.
void MessageWriter::close_and_flush() {
  if (batch_size_ == 0) {
    message_.finish();
    send_message(Urgency::kNow);
  } else {
    held_size_ = batch_.size();
  }
  flush();
}

void MessageWriter::flush() {
  if (held_size_ > 0) {
    send_held_records(Urgency::kNow);
    held_size_ = 0;
    batch_.shrink_if_huge();
  }
  queue_.push();
  message_.shrink_if_huge();
}

void MessageWriter::prepare_message() {
  OutputPluginPrepareWrite(context_, true);
  header_size_ = context_->out->len;
}

void MessageWriter::send_message(Urgency urgency) {
  if (converts_) [[unlikely]] {
    convert_to_client_encoding();
  }
  if (urgency == Urgency::kNow || !queue_.takes(context_)) {
    OutputPluginWrite(context_, true);
    queue_.note_write();
  }
  ++messages_sent_;
}

void MessageWriter::send_held_records(Urgency urgency) {
  prepare_message();
  appendBinaryStringInfo(context_->out, batch_.data(), static_cast<int>(held_size_));
  send_message(urgency);
}

void MessageWriter::convert_to_client_encoding() {
  StringInfo message = context_->out;
  const char* text = message->data + header_size_;
  char* converted = pg_server_to_client(text, message->len - header_size_);
  if (converted == text) return;
  message->len = header_size_;
  appendStringInfoString(message, converted);
  pfree(converted);
}

}  // namespace wal2json
