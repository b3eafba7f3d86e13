#pragma once

#include "plugin/server.h"

#include "plugin/memory.h"
#include "plugin/plan.h"

namespace wal2json {

// Remembers the R records that the reader has. They outlive plans, since a plan is also rebuilt
// after events that change nothing in it, such as ANALYZE.
class Announcements {
 public:
  explicit Announcements(MemoryContext context) : sent_("wal2json announcements", context) {}

  // Whether the plan's table must be described before its next record. The caller then does so.
  bool claim(Plan& plan) { return plan.announced_at != version_ && check(plan); }

  // From now on, every table is described afresh.
  void forget() { remembered_since_ = ++version_; }

 private:
  // The last R under one name, or for one OID. Readers may track tables by either.
  struct Entry {
    uint64 key;
    uint64 digest;
    uint64 version;
    Oid relation;
  };

  bool check(Plan& plan);
  bool remember(uint64 key, uint64 digest, Oid relation);
  void remove_dropped_tables();

  HashTable<Entry> sent_;
  uint64 version_ = 1;  // goes up whenever something that the reader had stops being true
  uint64 remembered_since_ = 1;
  size_t next_cleanup_size_ = 0;
};

}  // namespace wal2json
