#pragma once

// A table with all the partitions below it and the partitioned tables above it.

#include "plugin/server/server.h"

namespace wal2json {

class TableTree {
 public:
  // As `snapshot` sees it. The result is in the current memory context.
  TableTree(Oid table, Snapshot snapshot);

  // The table first, and each partition after its parent.
  std::span<const Oid> members() const { return all_.first(member_count_); }
  std::span<const Oid> ancestors() const { return all_.subspan(member_count_); }

  bool operator==(const TableTree& other) const {
    return member_count_ == other.member_count_ && std::ranges::equal(all_, other.all_);
  }

  // Takes ACCESS SHARE on them all. It never waits for one while it holds another, so whatever
  // order a writer locks them in, it causes no deadlock.
  void lock() const;
  void unlock() const;

  // One of them that is not as it was when `snapshot` was taken, or InvalidOid. They are locked.
  Oid changed_since(Snapshot snapshot) const;

 private:
  std::span<const Oid> all_;  // the members, and then the ancestors
  size_t member_count_;
};

}  // namespace wal2json
