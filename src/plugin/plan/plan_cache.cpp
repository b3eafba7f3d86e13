#include "plugin/plan/plan_cache.h"

#include "plugin/plan/plan_builder.h"
#include "plugin/server/catalog.h"
#include "plugin/server/workarounds/abort_checks.h"

namespace wal2json {
namespace {

// By default a context's blocks double, up to 8 MB.
constexpr size_t kLargestBlock = size_t{128} << 10;

}  // namespace

PlanCache::PlanCache(MemoryContext context, const PlanTools& tools)
    : context_(AllocSetContextCreate(context, "wal2json plan memory", 0, 8192, kLargestBlock)),
      tools_(tools),
      watches_(context),
      built_in_types_(context, watches_),
      shared_(context),
      plans_(context) {
  tools_.built_in_types = &built_in_types_;
}

const Plan& PlanCache::find_or_build(Oid table) {
  if (const Entry* entry = plans_.find(table)) return *entry->cached->plan;
  return build(new_entry(table), tools_.traits.sends_schema_in_full);
}

// A plan that lacks the state may be in use. So it stays in the arena, beside the new one.
const Plan& PlanCache::plan_with_state(Oid table) {
  const Entry* entry = plans_.find(table);
  if (entry == nullptr) return build(new_entry(table), true);
  CachedPlan& cached = *entry->cached;
  if (cached.plan->schema_state != nullptr) return *cached.plan;
  recent_slot(table) = nullptr;
  return build(cached, true);
}

PlanCache::CachedPlan& PlanCache::new_entry(Oid table) {
  return *new (MemoryContextAlloc(context_, sizeof(CachedPlan)))
      CachedPlan{.table = table, .arena = {context_, shared_}};
}

const Plan& PlanCache::build(CachedPlan& cached, bool with_state) {
  unfinished_ = &cached;
  tools_.printed_texts.start_plan();
  Dependencies dependencies(watches_, cached, cached.arena);
  between_abort_checks([&] {
    // The caller may have it open already, but only opening it reloads an outdated relation.
    Relation relation = open_without_lock(cached.table);
    cached.plan = &build_plan(relation, tools_, cached.arena, dependencies, with_state);
    RelationClose(relation);
  });
  plans_.find_or_add(cached.table).cached = &cached;
  unfinished_ = nullptr;
  return *cached.plan;
}

void PlanCache::drop_marked() {
  // Whatever these two caches hold is also a dependency of some plan. So any change to it outdates
  // a plan and leads here.
  tools_.writers.enum_labels.clear();
  tools_.printed_texts.forget();
  if (unfinished_ != nullptr) drop(*std::exchange(unfinished_, nullptr));
  between_abort_checks([this] {
    if (tools_.oldest_partitions.apply_invalidations()) watches_.mark_everything();
    if (watches_.take_everything()) drop_all();
    // Fingerprints are read under the settings that plans are built under.
    tools_.writers.settings.apply_to([this] {
      while (Dependent* outdated = watches_.next_outdated())
        outdated == &built_in_types_ ? drop_all() : drop(static_cast<CachedPlan&>(*outdated));
    });
  });
}

void PlanCache::drop_all() {
  plans_.for_each([this](const Entry& entry) { drop(*entry.cached); });
  built_in_types_.forget();
}

void PlanCache::drop(CachedPlan& cached) {
  watches_.remove_all_of(cached);
  plans_.remove(cached.table);
  recent_slot(cached.table) = nullptr;
  cached.arena.release();
  pfree(&cached);
}

}  // namespace wal2json
