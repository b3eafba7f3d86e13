#pragma once

// Keeps the plans of the tables seen so far, each built on first use.
//
// A change to the catalog only marks a plan. So every plan that was handed out stays in place until
// the next call of drop_outdated(), whatever happens meanwhile.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/plan/plan_arena.h"
#include "plugin/plan/plan_tools.h"
#include "plugin/server/dependencies.h"
#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"

namespace wal2json {

class PlanCache {
 public:
  PlanCache(MemoryContext context, const PlanTools& tools);

  // Call it before each change.
  void drop_outdated() {
    if (watches_.any_pending() || unfinished_ != nullptr ||
        tools_.oldest_partitions.has_invalidations()) [[unlikely]] {
      drop_marked();
    }
  }

  void mark_all_outdated() { watches_.mark_everything(); }

  const PlanTools& tools() const { return tools_; }

  bool has_plan_for(Oid table) const { return plans_.find(table) != nullptr; }

  const Plan& plan_for(Oid table) {
    const Plan*& recent = recent_slot(table);
    if (recent == nullptr || recent->relation != table) [[unlikely]] {
      recent = &find_or_build(table);
    }
    return *recent;
  }

  // A plan that has its schema state. Few tables ever need one, so it is left out until then,
  // unless the descriptions of types come from it.
  const Plan& plan_with_state(Oid table);

 private:
  struct CachedPlan : Dependent {
    Oid table;
    PlanArena arena;
    const Plan* plan;
  };

  struct Entry {
    Oid key;
    CachedPlan* cached;
  };

  const Plan*& recent_slot(Oid table) { return recent_[table % recent_.size()]; }
  const Plan& find_or_build(Oid table);
  CachedPlan& new_entry(Oid table);
  const Plan& build(CachedPlan& cached, bool with_state);
  void drop_marked();
  void drop_all();
  void drop(CachedPlan& cached);

  MemoryContext context_;
  PlanTools tools_;
  Watches watches_;
  BuiltInTypes built_in_types_;
  HashTable<SharedBytes> shared_;
  HashTable<Entry> plans_;
  std::array<const Plan*, 251> recent_{};  // a cache in front of the hash table

  // Set while a plan is being built. Decoding goes on after a concurrent abort cuts that short.
  CachedPlan* unfinished_ = nullptr;
};

}  // namespace wal2json
