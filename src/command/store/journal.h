#pragma once

// A checkpoint in a store, as numbered commits in the folder .wal2json. Creating the next number is
// the commit, so of two writers only one succeeds. Each has the entries that it changes, and now
// and then one has them all and replaces those before it.

#include <set>

#include "command/model/checkpoint.h"
#include "command/store/store.h"

namespace wal2json::command {

class Journal {
 public:
  static constexpr const char* kFolder = ".wal2json/";

  explicit Journal(Store& store) : store_(store) {}

  // As of the latest commit, whoever made it.
  const Entries& read();

  // As of the last call of read() or commit().
  const Entries& entries() const { return entries_; }

  // If that changes nothing, it writes nothing. With `ends_requests`, the changes have all that
  // has come of the requests that were taken.
  void commit(Entries changes, bool ends_requests = true);

  // Removes what commits before that time had, and the latest has no longer.
  void forget_before(WallTime time);

  // These three are as a destination's.
  void request_copies(const std::set<Oid>& tables);
  std::set<Oid> take_requests();
  std::string how_to_empty() const;

  // Has the requests that were taken, and not committed, given again.
  void forget_taken_requests() { taken_requests_.clear(); }

 private:
  bool read_commits(const std::vector<StoredObject>& objects);
  void append(const Entries& changes, bool is_whole);
  void remove_earlier_commits();

  Store& store_;
  Entries entries_;
  uint64_t number_ = 0;  // of the latest commit
  uint64_t whole_ = 0;   // of the latest that has all entries
  WallTime whole_at_;
  std::set<std::string> taken_requests_;
  Clock::time_point next_look_;
};

// Whether the store at that location has one.
bool has_journal(const std::string& location);

}  // namespace wal2json::command
