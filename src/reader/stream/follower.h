#pragma once

// Reads the slot into the destination, and acknowledges only what has been committed there.
//
// A transaction is held in memory until its end has come, so the destination can nearly always be
// committed at once. One that is too large for that is written as it comes, right after a commit.
// So if it is cut short, taking it back takes back nothing else.

#include <optional>
#include <vector>

#include "reader/server/replication.h"
#include "reader/stream/history.h"

namespace wal2json::reader {

class Follower {
 public:
  enum class Outcome : uint8_t { kFinished, kNeedsCopies };

  // With `copies_wait`, it returns as soon as no transaction is partly held.
  Follower(Replication& replication, Writer& writer, XidWatch& xids, Metrics& metrics,
           std::optional<Lsn> until, bool copies_wait);

  // Commits what it can before it returns, and before it throws a fault of the server's.
  Outcome run();

 private:
  void take(Message& message);
  void take_data(Message& message);
  void start_large_transaction();
  void allow_parts();
  void write_held();
  void commit_if_due();
  void commit(bool is_last);

  bool is_between_transactions() const { return !is_large_ && held_.empty(); }
  bool may_commit() const { return !is_large_ || writer_.destination().traits.has_topics; }
  bool has_reached_end() const;
  bool must_leave() const;

  Replication& replication_;
  Writer& writer_;
  XidWatch& xids_;
  Metrics& metrics_;
  std::optional<Lsn> until_;
  bool needs_copies_;

  std::vector<CopyData> held_;
  size_t held_bytes_ = 0;
  bool is_large_ = false;
  bool is_past_end_ = false;
  bool is_caught_up_ = false;
  bool is_urgent_ = false;
  Lsn committed_;
  Metrics::Time latest_commit_time_;
};

}  // namespace wal2json::reader
