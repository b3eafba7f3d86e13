#include "plugin/plan_cache.h"

#include "plugin/abort_check.h"
#include "plugin/catalog.h"

namespace wal2json {

PlanCache::PlanCache(MemoryContext context, const PlanTools& tools)
    : context_(context),
      tools_(tools),
      invalidations_(context),
      plans_("wal2json plans", context) {}

Plan& PlanCache::find_or_build(Relation relation) {
  const Oid oid = RelationGetRelid(relation);
  if (const Entry* entry = plans_.find(oid)) return *entry->plan;

  ContextArena arena(AllocSetContextCreate(context_, "wal2json plan", ALLOCSET_SMALL_SIZES));
  Plan& plan = arena.make<Plan>(Plan{.relation = oid, .memory = arena.context()});
  unfinished_ = &plan;
  Dependencies dependencies(invalidations_, plan, arena);
  between_abort_checks([&] {
    Relation current = open_without_lock(oid);  // this reloads it, if it is outdated
    build_plan(plan, current, tools_, arena, dependencies);
    RelationClose(current);
  });
  plans_.find_or_add(oid).plan = &plan;
  unfinished_ = nullptr;
  return plan;
}

void PlanCache::sweep() {
  if (unfinished_ != nullptr) drop(*std::exchange(unfinished_, nullptr));

  // The walsender reloads its configuration between any two rows, and plans follow the settings.
  const bool reloaded = std::exchange(settings_at_, PgReloadTime) != PgReloadTime;
  if (invalidations_.take_everything() || reloaded) {
    plans_.for_each([this](const Entry& entry) { drop(*entry.plan); });
  }
  while (Plan* plan = invalidations_.next_outdated()) drop(*plan);

  // Every plan that put a label there watches all labels, so no change to one can get past this.
  tools_.writers.enum_labels.clear();
}

void PlanCache::drop(Plan& plan) {
  invalidations_.remove_all_of(plan);
  plans_.remove(plan.relation);
  recent_slot(plan.relation) = nullptr;
  MemoryContextDelete(plan.memory);
}

}  // namespace wal2json
