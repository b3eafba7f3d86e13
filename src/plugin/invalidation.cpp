#include "plugin/invalidation.h"

#include "plugin/catalog.h"
#include "plugin/plan.h"
#include "plugin/versions.h"

namespace wal2json {
namespace {

Plan* first_dependent(Watch& watch) {
  static_assert(offsetof(Dependency, among_dependents) == 0);
  if (dlist_is_empty(&watch.dependents)) return nullptr;
  return reinterpret_cast<Dependency*>(dlist_head_node(&watch.dependents))->plan;
}

}  // namespace

Invalidations::Invalidations(MemoryContext context) : watches_("wal2json watches", context) {
  listen(context);
}

void Invalidations::on_relation(Oid relation) {
  mark_row({CatalogKey::kRelations, relation});
}

// Schemas and roles rarely change, and can alter any name through the search path.
void Invalidations::on_cache_row(int cache, uint32 hash) {
  const bool alters_names =
      cache == NAMESPACEOID || std::ranges::find(kSharedCaches, cache) != kSharedCaches.end();
  mark_row({cache, alters_names ? CatalogKey::kAnyRow : hash});
}

void Invalidations::mark_row(CatalogKey key) {
  if (key.row == CatalogKey::kAnyRow) {
    everything_ = true;
  } else {
    mark(key);
    mark({key.cache, CatalogKey::kAnyRow});
  }
}

void Invalidations::mark(CatalogKey key) {
  Watch* watch = watches_.find(key);
  if (watch == nullptr || std::exchange(watch->fired, true)) return;
  watch->next_fired = std::exchange(fired_, watch);
}

void Invalidations::add(Plan& plan, Arena& arena, CatalogKey key) {
  Watch& watch = watches_.find_or_add(key);
  // A plan adds its dependencies in one go, so a repeat can only be at the head.
  if (first_dependent(watch) == &plan) return;
  auto& dependency = arena.make<Dependency>(
      Dependency{.watch = &watch, .plan = &plan, .next_of_plan = plan.dependencies});
  dlist_push_head(&watch.dependents, &dependency.among_dependents);
  plan.dependencies = &dependency;
}

void Invalidations::remove_all_of(Plan& plan) {
  for (Dependency* each = plan.dependencies; each != nullptr; each = each->next_of_plan) {
    dlist_delete(&each->among_dependents);
    Watch& watch = *each->watch;
    if (dlist_is_empty(&watch.dependents) && !watch.fired) watches_.remove(watch.key);
  }
}

Plan* Invalidations::next_outdated() {
  while (fired_ != nullptr) {
    if (Plan* plan = first_dependent(*fired_)) return plan;
    watches_.remove(std::exchange(fired_, fired_->next_fired)->key);
  }
  return nullptr;
}

void Dependencies::on_relation(Oid relation) {
  add(CatalogKey::kRelations, relation);
}

void Dependencies::on_type(Oid type) {
  add(TYPEOID, GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(type)));
}

void Dependencies::on_any_row_of(int cache) {
  add(cache, CatalogKey::kAnyRow);
}

// Those of an array, a range or a domain call others in turn, so all functions are watched.
void Dependencies::on_functions_of(Oid type) {
  if (type >= FirstNormalObjectId) on_any_row_of(PROCOID);
}

void Dependencies::on_every_name() {
  for (const int cache : kExpressionNameCaches) on_any_row_of(cache);
  for (const int cache : {RELNAMENSP, TYPENAMENSP}) on_any_row_of(cache);
  on_any_row_of(CatalogKey::kRelations);
}

void Dependencies::on_name_of_relation(Oid relation) {
  on_relation(relation);
  if (const char* name = get_rel_name(relation)) {
    on_namesakes(RELNAMENSP, name, get_rel_namespace(relation));
  }
}

void Dependencies::on_name_of_type(Oid type) {
  // An array is printed as its element's name with brackets.
  for (const Oid each : {type, get_element_type(type)}) {
    if (!OidIsValid(each)) continue;
    on_type(each);
    const FormData_pg_type row = read_type(each);
    on_namesakes(TYPENAMENSP, NameStr(row.typname), row.typnamespace);
  }
}

// Only an object of the same name that comes earlier in the search path can hide this one.
void Dependencies::on_namesakes(int cache, const char* name, Oid schema) {
  const int length = fetch_search_path_array(nullptr, 0);
  const auto path = temporary_array<Oid>(static_cast<size_t>(length));
  fetch_search_path_array(path.data(), length);
  const auto place = std::ranges::find(path, schema);
  if (place == path.end()) return;
  for (const Oid earlier : std::span(path.begin(), place)) {
    add(cache, GetSysCacheHashValue2(cache, CStringGetDatum(name), ObjectIdGetDatum(earlier)));
  }
}

}  // namespace wal2json
