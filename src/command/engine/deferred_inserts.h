#pragma once

// Under a deferrable key, two rows can have the same one in the middle of a transaction, as in
// UPDATE t SET id = id + 1. A destination with room for one would lose the other. So each row that
// gets a key waits until the commit, when all keys are unique again, and comes as an insert.
//
// The order depends only on the transaction, so one that is stored in part can be resumed.

#include "command/base/scratch_map.h"
#include "command/model/change.h"

namespace wal2json::command {

class DeferredInserts {
 public:
  // For each change of the stream's. It gives them to `next` in their new order.
  void take(const Change& change, const TakeChange& next) {
    const bool is_concerned =
        change.is_row() ? change.table->schema.key_is_deferrable : !tables_.empty();
    if (!is_concerned) return next(change);
    change.is_row() ? take_row(change, next) : take_other(change, next);
  }

 private:
  // A table that has rows waiting, and its schema as it was then.
  struct Waiting {
    Table* table = nullptr;
    TableSchema schema;
    uint32_t transaction = 0;
  };

  void take_row(const Change& row, const TakeChange& next);
  void take_other(const Change& change, const TakeChange& next);
  void add(const Change& row, std::string_view insert);
  bool remove_old_row(const Change& row);
  void release(Oid table, const TakeChange& next);

  std::map<Oid, Waiting> tables_;

  // The inserts by their table and number, and those numbers by their table and row.
  std::optional<ScratchMap> inserts_;
  std::optional<ScratchMap> numbers_;
  uint64_t count_ = 0;

  Row old_row_;
  Row new_row_;
};

}  // namespace wal2json::command
