#pragma once

// A 64-bit digest, which stands in for a description when all that matters is whether it changed.
// It is never stored or sent, so it may differ between servers.

#include "plugin/server/server.h"

extern "C" {
#include "common/hashfn.h"
}

namespace wal2json {

class Digest {
 public:
  explicit Digest(uint64 seed = 0) : value_(seed) {}

  Digest& add(std::string_view bytes) {
    value_ = hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes.data()),
                                 static_cast<int>(bytes.size()), value_);
    return *this;
  }

  template <typename Plain>
  Digest& add_bytes_of(const Plain& plain) {
    static_assert(std::has_unique_object_representations_v<Plain>);
    return add({reinterpret_cast<const char*>(&plain), sizeof plain});
  }

  uint64 value() const { return value_; }

 private:
  uint64 value_;
};

}  // namespace wal2json
