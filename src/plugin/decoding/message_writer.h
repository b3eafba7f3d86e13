#pragma once

// Turns records into the server's messages: one each, or joined in batches.
//
// Nothing is held back past a record that the client may acknowledge, and only a transaction's last
// message carries its end position.

#include "plugin/server/server.h"

#include "plugin/rows/server_buffer.h"
#include "plugin/server/workarounds/send_queue.h"
#include "wal2json/format/emitter.h"
#include "wal2json/options/options.h"

namespace wal2json {

class MessageWriter final : public Sink {
 public:
  MessageWriter(LogicalDecodingContext* context, const Options& options,
                const ErrorDetails& errors);

  Buffer& open() override;
  void close() override;
  void close_and_flush() override;
  void flush() override;

  // Call it now and then while nothing is written, so that no finished message waits for long.
  void push_if_overdue() { queue_.push_if_overdue(); }

  uint64_t messages_sent() const { return messages_sent_; }

  // The longest start of `bytes` that a message can hold as text.
  std::string_view text_in(std::string_view bytes) const {
    return bytes.substr(0, message_.valid_length(bytes));
  }

  // Format 1 keeps a message open from one change to the next.
  size_t open_message_size() const { return context_->prepared_write ? message_.size() : 0; }

  // Calls `write` as if the server were at `lsn`, which its messages then carry.
  template <typename Write>
  void at_position(Lsn lsn, Write write) {
    const Lsn current = std::exchange(context_->write_location, lsn);
    write();
    context_->write_location = current;
  }

 private:
  enum class Urgency : bool { kMayWait, kNow };

  void prepare_message();
  void send_message(Urgency urgency);
  void send_held_records(Urgency urgency);
  void convert_to_client_encoding();

  LogicalDecodingContext* context_;
  size_t batch_size_;
  bool converts_;
  uint64_t messages_sent_ = 0;
  SendQueue queue_;

  ServerBuffer message_;
  int header_size_ = 0;  // what the walsender put before our bytes

  // The walsender fixes a message's position when it is prepared, so a batch waits here.
  ServerBuffer batch_;
  size_t held_size_ = 0;  // of the finished records in the batch
  Lsn held_lsn_ = 0;      // of the last of them
};

}  // namespace wal2json
