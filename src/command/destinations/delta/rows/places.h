#pragma once

// The entries of all tables' indexes, on the local disk. Several may have the same key.

#include "command/base/scratch_database.h"
#include "command/destinations/delta/rows/table_files.h"

namespace wal2json::command::delta {

class Places {
 public:
  Places();

  uint32_t new_index() { return ++last_index_; }
  void add(uint32_t index, std::string_view key, Place place);

  // The one in the newest file.
  std::optional<Place> latest(uint32_t index, std::string_view key);

  void remove(uint32_t index, std::string_view key, Place place);
  void remove_index(uint32_t index);

 private:
  void store_waiting();

  ScratchDatabase database_;
  ScratchDatabase::Statement add_one_, add_many_, find_, remove_, remove_range_;
  uint32_t last_index_ = 0;
  std::vector<std::pair<std::string, int64_t>> waiting_;  // to be added together
};

}  // namespace wal2json::command::delta
