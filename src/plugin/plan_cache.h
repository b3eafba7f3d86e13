#pragma once

#include "plugin/server.h"

#include "plugin/invalidation.h"
#include "plugin/memory.h"
#include "plugin/plan.h"
#include "plugin/plan_builder.h"

namespace wal2json {

// The plans of the tables seen so far, each built on first use.
class PlanCache {
 public:
  PlanCache(MemoryContext context, const PlanTools& tools);

  // Call it at the start of a callback: plans stay in place from then until the next call.
  void drop_outdated() {
    if (invalidations_.any_pending() || unfinished_ != nullptr || settings_at_ != PgReloadTime)
        [[unlikely]] {
      sweep();
    }
  }

  Plan& plan_for(Relation relation) {
    Plan*& recent = recent_slot(RelationGetRelid(relation));
    if (recent == nullptr || recent->relation != RelationGetRelid(relation)) [[unlikely]] {
      recent = &find_or_build(relation);
    }
    return *recent;
  }

 private:
  struct Entry {
    Oid key;
    Plan* plan;
  };

  Plan*& recent_slot(Oid relation) { return recent_[relation % recent_.size()]; }
  Plan& find_or_build(Relation relation);
  void sweep();
  void drop(Plan& plan);

  MemoryContext context_;
  PlanTools tools_;
  Invalidations invalidations_;
  HashTable<Entry> plans_;
  std::array<Plan*, 251> recent_{};  // spares most rows the hash table
  Plan* unfinished_ = nullptr;       // decoding goes on after a concurrent abort cuts a build short
  TimestampTz settings_at_ = PgReloadTime;
};

}  // namespace wal2json
