#pragma once

// The hashes of hash-columns, as the plugin makes them: HMAC-SHA-256 of a value's text.

#include <string>
#include <string_view>

namespace wal2json::command::pgoutput {

class Hasher {
 public:
  explicit Hasher(std::string key) : key_(std::move(key)) {}

  // Both are in hex. The second tells keys apart, and is the hash of a text that no value has.
  std::string hash(std::string_view text) const;
  std::string fingerprint() const;

 private:
  std::string key_;
};

}  // namespace wal2json::command::pgoutput
