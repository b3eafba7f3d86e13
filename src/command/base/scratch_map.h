#pragma once

// An ordered map of bytes that may be far larger than memory. What does not fit goes to a nameless
// file in TMPDIR. All such maps must be used by one thread.

#include <optional>
#include <string>
#include <string_view>

#include "command/base/scratch_database.h"

namespace wal2json::command {

class ScratchMap {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };

  ScratchMap();
  ScratchMap(const ScratchMap&) = delete;
  ScratchMap& operator=(const ScratchMap&) = delete;

  // Empty if there is none.
  std::string get(std::string_view key);

  // An empty value takes the key out.
  void put(std::string_view key, std::string_view value);

  // The first entry whose key is not below that one.
  std::optional<Entry> first_from(std::string_view key);

  void clear();

 private:
  ScratchDatabase database_;
  ScratchDatabase::Statement get_, put_, erase_, seek_, clear_;
};

}  // namespace wal2json::command
