#pragma once

// Gives each record an id, and those rise strictly. It has up to three parts:
//
// 1. The plugin's id of the latest row, or one of that form for a place in the WAL.
// 2. The count of the stream's other records since, such as messages.
// 3. A number from the clock, for a record that another run may not have: one of a copy, or news
//    of a table.
//
// So the stream's changes have ids that depend on the WAL alone.

#include <string>

#include "command/model/change.h"

namespace wal2json::command {

class RecordIds {
 public:
  // Takes what last() has given, or nothing.
  explicit RecordIds(std::string_view last = "");

  // No later id is below those of a transaction that commits there.
  void advance(Lsn position);

  // Appends the record with its id. `change` is the one that it was made from, if there is one.
  void append(std::string_view record, const Change* change, std::string& text);

  std::string last() const;

 private:
  void move_to(std::string_view of_wal);
  bool follow(const Change& change, std::string_view own_id);

  std::string of_wal_;
  uint32_t count_ = 0;
  uint64_t number_ = 0;
  bool is_numbered_ = true;
  Lsn position_ = 0;
};

}  // namespace wal2json::command
