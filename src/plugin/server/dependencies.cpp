#include "plugin/server/dependencies.h"

#include "plugin/server/catalog.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

Dependent* first_dependent(Watch& watch) {
  static_assert(offsetof(Dependency, among_dependents) == 0);
  if (dlist_is_empty(&watch.dependents)) return nullptr;
  return reinterpret_cast<Dependency*>(dlist_head_node(&watch.dependents))->dependent;
}

}  // namespace

Watches::Watches(MemoryContext context) : table_("wal2json watches", context) {
  listen(context);
}

void Watches::on_relation(Oid relation) {
  mark_row({CatalogKey::kRelations, relation});
}

// Schemas and roles rarely change, and can alter any name through the search path.
void Watches::on_cache_row(int cache, uint32 hash) {
  const bool alters_names =
      cache == NAMESPACEOID || std::ranges::find(kSharedCaches, cache) != kSharedCaches.end();
  mark_row({cache, alters_names ? CatalogKey::kAnyRow : hash});
}

void Watches::mark_row(CatalogKey key) {
  if (key.row == CatalogKey::kAnyRow) {
    everything_ = true;
  } else {
    mark(key);
    mark({key.cache, CatalogKey::kAnyRow});
  }
}

void Watches::mark(CatalogKey key) {
  Watch* watch = table_.find(key);
  if (watch == nullptr || std::exchange(watch->fired, true)) return;
  watch->next_fired = std::exchange(fired_, watch);
}

void Watches::add(Dependent& dependent, Arena& arena, CatalogKey key) {
  Watch& watch = table_.find_or_add(key);
  // A dependent adds its dependencies in one go, so a repeat can only be at the head.
  if (first_dependent(watch) == &dependent) return;
  auto& dependency = arena.make<Dependency>(Dependency{
      .watch = &watch, .dependent = &dependent, .next_of_dependent = dependent.dependencies});
  dlist_push_head(&watch.dependents, &dependency.among_dependents);
  dependent.dependencies = &dependency;
}

void Watches::remove_all_of(Dependent& dependent) {
  for (Dependency* each = dependent.dependencies; each != nullptr; each = each->next_of_dependent) {
    dlist_delete(&each->among_dependents);
    Watch& watch = *each->watch;
    if (dlist_is_empty(&watch.dependents) && !watch.fired) table_.remove(watch.key);
  }
}

Dependent* Watches::next_outdated() {
  while (fired_ != nullptr) {
    if (Dependent* dependent = first_dependent(*fired_)) return dependent;
    table_.remove(std::exchange(fired_, fired_->next_fired)->key);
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
