#pragma once

// Gathers changes to rows, and has the target apply one round of them while the next is gathered.
//
// A round is first tried folded, with a few statements for each table. If that fails, each table
// tries alone, and at last change by change in the source's order. Only what fails then is
// rejected.

#include <future>

#include "command/destinations/postgres/row_batch.h"

namespace wal2json::command::postgres {

class Applier {
 public:
  explicit Applier(Target& target) : target_(target) {}

  // A table keeps its mapping until settle().
  void add(const std::shared_ptr<const Mapping>& mapping, const Change& change);

  // Applies all that it has. Until then nothing else may use the target.
  void settle();

  // Waits only for the round that is under way, which leaves the target free for a query.
  void wait();

  // A table's changes are passed over from its rejection until that has been taken.
  std::map<Oid, ServerError> take_rejections() { return std::exchange(rejections_, {}); }
  bool has_rejections() const { return !rejections_.empty(); }

 private:
  void start_round();

  Target& target_;
  std::map<Oid, RowBatch> gathered_;
  size_t bytes_ = 0;
  Row old_row_;
  Row new_row_;
  std::map<Oid, ServerError> rejections_;
  std::future<std::map<Oid, ServerError>> under_way_;
};

}  // namespace wal2json::command::postgres
