#pragma once

// XXH3 of bytes that come in parts.

#include <xxhash.h>

#include <string_view>

#include "command/base/owned.h"

namespace wal2json::command {

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(state_.get()); }

  void add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }
  uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  Owned<XXH3_state_t, XXH3_freeState> state_{XXH3_createState()};
};

}  // namespace wal2json::command
