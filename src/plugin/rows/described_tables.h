#pragma once

// Remembers which descriptions of tables the consumer has, so that each is sent once and then again
// only when it changes.
//
// Consumers may track tables by name or by OID, so a description counts as known only while it is
// the last one sent under both. What is remembered outlives plans, since a plan is also rebuilt
// after events that change nothing in it, such as ANALYZE.

#include "plugin/server/server.h"

#include "plugin/plan/plan_cache.h"
#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"

namespace wal2json {

class DescribedTables {
 public:
  explicit DescribedTables(MemoryContext context) : sent_(context) {}

  // Whether the consumer lacks the plan's description. The caller then sends it.
  bool is_new(const Plan& plan, const PlanCache& plans) {
    return plan.described_in_version != version_ && look_up(plan, plans);
  }

  void forget() { remembered_since_ = ++version_; }

  // Takes a table's OID, or the digest of a name.
  void forget(uint64 key) {
    sent_.remove(key);
    ++version_;
  }

 private:
  // The last description under one name, or for one OID.
  struct Entry {
    uint64 key;
    uint64 digest;
    uint64 version;
    Oid relation;
  };

  bool look_up(const Plan& plan, const PlanCache& plans);
  bool remember(uint64 key, const Plan& plan);
  void remove_dropped_tables(const PlanCache& plans);

  HashTable<Entry> sent_;
  uint64 version_ = 1;  // goes up whenever something that the consumer had stops being true
  uint64 remembered_since_ = 1;
  size_t next_cleanup_size_ = 0;
};

}  // namespace wal2json
