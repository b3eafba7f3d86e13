#pragma once

// A Buffer that writes straight into one of the server's strings. It refuses a record that the
// server could not send, and gives the user a chance to cancel at least once a megabyte.

#include "plugin/server/server.h"

#include "plugin/rows/error_details.h"
#include "plugin/server/sendable_text.h"
#include "wal2json/format/emitter.h"
#include "wal2json/json/buffer.h"
#include "wal2json/options/options.h"

namespace wal2json {

// Whether the plugin itself puts messages into the client's encoding. Ask when a run starts.
bool converts_for_client(const Options& options);

// Which bytes count as valid text under a consumer's options. Make it when a run starts.
class TextRule {
 public:
  TextRule() = default;

  // `context` is null outside decoding.
  explicit TextRule(const Options& options, const LogicalDecodingContext* context = nullptr);

  const SendableText& in_force() const;

 private:
  SendableText for_text_;
  SendableText for_bytea_;
  const LogicalDecodingContext* context_ = nullptr;
};

class ServerBuffer final : public Buffer {
 public:
  ServerBuffer(StringInfo string, const ErrorDetails& errors, TextRule text = TextRule());

  // Takes over after the server has written to the string.
  void resume() { start_record_at(static_cast<size_t>(string_->len)); }

  // Drops what lies past `size`, and counts the size limit from there.
  void start_record_at(size_t size) {
    record_start_ = size;
    expose(size, 0);
  }

  // Makes the string ready for the server to read.
  void finish() {
    string_->len = static_cast<int>(size());
    string_->data[size()] = '\0';
  }

  // Gives back the memory that one huge message took, and with it the contents.
  void shrink_if_huge() {
    if (capacity() > kHuge) [[unlikely]] {
      shrink();
    }
  }

  size_t valid_length(std::string_view bytes) const override {
    return text_.in_force().length_in(bytes);
  }
  size_t damaged_length(std::string_view bytes) const override {
    return text_.in_force().damaged_length_in(bytes);
  }
  void report_invalid_text() const override;

 private:
  static constexpr size_t kCancelInterval = size_t{1} << 20;
  static constexpr size_t kHuge = size_t{8} << 20;
  static constexpr size_t kSpare = kOverrun + 1;  // with the final NUL

  void grow(size_t count) override;
  void shrink();
  void expose(size_t size, size_t count);
  size_t capacity() const { return static_cast<size_t>(string_->maxlen) - kSpare; }

  StringInfo string_;
  const ErrorDetails& errors_;
  TextRule text_;
  size_t record_start_ = 0;
};

inline void ServerBuffer::expose(size_t size, size_t count) {
  const size_t end = std::min(
      {capacity(), record_start_ + kMaxRecordSize, size + std::max(count, kCancelInterval)});
  attach(string_->data, size, end);
}

}  // namespace wal2json
