#pragma once

// Writes a value as the HMAC-SHA256 of its text. That text is in UTF-8 and under format 3's fixed
// settings, whatever the format, so equal values give equal hashes for every consumer. So money has
// the C locale's text in every currency.

#include "plugin/server/server.h"

#include "plugin/values/text_forms.h"

namespace wal2json {

class Hasher {
 public:
  // `shared` is what the consumer's other writers use.
  Hasher(std::string_view key, const WriterEnvironment& shared, Arena& arena)
      : arena_(arena),
        key_(arena.copy(key)),
        environment_{shared.scratch, settings_, shared.enum_labels, Currency()} {}

  const ValueWriter& writer_for(Oid type, ContextArena& arena, Dependencies& dependencies);

  // Tells one key from another, and does not give it away. It needs a transaction.
  std::string_view fingerprint() {
    if (fingerprint_.empty()) prepare_key();
    return fingerprint_;
  }

 private:
  class Writer;
  using Block = std::array<char, 64>;

  void prepare_key();

  // The message is what is written to the buffer in between.
  Buffer& start() const;
  std::string_view finish() const;

  Arena& arena_;
  std::string_view key_;
  FixedSettings settings_{true};
  WriterEnvironment environment_;
  Block inner_pad_{};
  Block outer_pad_{};
  std::string_view fingerprint_;
};

}  // namespace wal2json
