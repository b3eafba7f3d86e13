#include "plugin/plan/plan_cache.h"

#include "plugin/plan/plan_builder.h"
#include "plugin/server/catalog.h"
#include "plugin/server/workarounds/abort_checks.h"

namespace wal2json {

PlanCache::PlanCache(MemoryContext context, const PlanTools& tools)
    : context_(context), tools_(tools), watches_(context), plans_("wal2json plans", context) {}

const Plan& PlanCache::find_or_build(Oid table) {
  if (const Entry* entry = plans_.find(table)) return *entry->cached->plan;

  ContextArena arena(AllocSetContextCreate(context_, "wal2json plan", ALLOCSET_SMALL_SIZES));
  auto& cached = arena.make<CachedPlan>(CachedPlan{.table = table, .memory = arena.context()});
  unfinished_ = &cached;
  Dependencies dependencies(watches_, cached, arena);
  between_abort_checks([&] {
    // The caller may have it open already, but only opening it reloads an outdated relation.
    Relation relation = open_without_lock(table);
    cached.plan = &build_plan(relation, tools_, arena, dependencies);
    RelationClose(relation);
  });
  plans_.find_or_add(table).cached = &cached;
  unfinished_ = nullptr;
  return *cached.plan;
}

void PlanCache::drop_marked() {
  if (unfinished_ != nullptr) drop(*std::exchange(unfinished_, nullptr));
  if (watches_.take_everything()) {
    plans_.for_each([this](const Entry& entry) { drop(*entry.cached); });
  }
  while (Dependent* outdated = watches_.next_outdated()) drop(static_cast<CachedPlan&>(*outdated));

  // Every plan that put a label there watches all labels, so no change to one can get past this.
  tools_.writers.enum_labels.clear();
}

void PlanCache::drop(CachedPlan& cached) {
  watches_.remove_all_of(cached);
  plans_.remove(cached.table);
  recent_slot(cached.table) = nullptr;
  MemoryContextDelete(cached.memory);
}

}  // namespace wal2json
