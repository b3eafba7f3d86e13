#include "plugin/server/dependencies.h"

#include "plugin/server/catalog.h"
#include "plugin/server/fingerprints.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

Dependent* first_dependent(Watch& watch) {
  static_assert(offsetof(Dependency, among_dependents) == 0);
  if (dlist_is_empty(&watch.dependents)) return nullptr;
  return reinterpret_cast<Dependency*>(dlist_head_node(&watch.dependents))->dependent;
}

}  // namespace

Watches::Watches(MemoryContext context) : table_(context) {
  listen(context);
}

void Watches::on_relation(Oid relation) {
  mark_row({CatalogKey::kRelations, relation});
  mark({CatalogKey::kAncestors, relation});
}

// Schemas, roles and the database's owner decide between them what the search path finds.
void Watches::on_cache_row(int cache, uint32 hash) {
  mark_row({cache, hash});
  if (cache == NAMESPACEOID || std::ranges::find(kSharedCaches, cache) != kSharedCaches.end()) {
    mark({CatalogKey::kSearchPath, CatalogKey::kAnyRow});
  } else if (std::ranges::count(kExpressionNameCaches, cache) > 0) {
    mark({CatalogKey::kExpressionNames, CatalogKey::kAnyRow});
  }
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
  if (Watch* watch = table_.find(key)) mark(*watch);
}

void Watches::mark(Watch& watch) {
  if (!std::exchange(watch.fired, true)) watch.next_fired = std::exchange(fired_, &watch);
}

Watch& Watches::watch_of(const Source& source) {
  if (Watch* watch = table_.find(source.key)) return *watch;
  const auto& [read, object] = source.fingerprint;
  const uint64 print = read != nullptr ? read(object) : 0;
  return table_.find_or_add(source.key) = {source.key, source.fingerprint, print};
}

void Watches::add(Dependent& dependent, Arena& arena, const Source& source) {
  Watch& watch = watch_of(source);
  // Two objects whose hashes collide have no fingerprint in common.
  if (watch.fingerprint.object != source.fingerprint.object) watch.fingerprint = {};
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

bool Watches::take_everything() {
  const bool comparison_failed = std::exchange(is_comparing_, false);
  return std::exchange(everything_, false) || comparison_failed;
}

Dependent* Watches::next_outdated() {
  while (fired_ != nullptr) {
    Watch& watch = *fired_;
    Dependent* dependent = first_dependent(watch);
    if (dependent != nullptr && watch.fingerprint.read == nullptr) return dependent;
    fired_ = watch.next_fired;
    watch.fired = false;
    if (dependent != nullptr) {
      compare_fingerprint(watch);
    } else {
      table_.remove(watch.key);
    }
  }
  return nullptr;
}

// The watch has been cleared by now, so that an invalidation which comes meanwhile is not lost.
void Watches::compare_fingerprint(Watch& watch) {
  is_comparing_ = true;
  if (watch.fingerprint.read(watch.fingerprint.object) != watch.known_fingerprint) {
    watch.fingerprint.read = nullptr;
    mark(watch);
  }
  is_comparing_ = false;
}

void Dependencies::on_source(const Source& source) {
  if (watches_ != nullptr) watches_->add(*dependent_, *arena_, source);
  if (noted_ != nullptr) noted_->push_back(source);
}

void Dependencies::on_relation(Oid relation) {
  add(CatalogKey::kRelations, relation);
}

void Dependencies::on_type(Oid type) {
  add(TYPEOID, GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(type)));
}

void Dependencies::on_name_of_schema(Oid schema) {
  add(NAMESPACEOID, GetSysCacheHashValue1(NAMESPACEOID, ObjectIdGetDatum(schema)),
      {fingerprint_of_schema_name, schema});
}

void Dependencies::on_search_path() {
  add(CatalogKey::kSearchPath, CatalogKey::kAnyRow, {fingerprint_of_search_path});
}

void Dependencies::on_expression_names() {
  on_any_row_of(CatalogKey::kExpressionNames);
}

void Dependencies::on_ancestry(std::span<const Oid> ancestry) {
  on_relation(ancestry.front());
  for (const Oid ancestor : ancestry.subspan(1)) {
    add(CatalogKey::kAncestors, ancestor, {fingerprint_of_table, ancestor});
  }
  for (const Oid table : ancestry) on_name_of_schema(schema_of(table));
}

void Dependencies::on_any_row_of(int cache) {
  add(cache, CatalogKey::kAnyRow);
}

// Those of an array, a range or a domain call others in turn, so all functions are watched.
void Dependencies::on_functions_of(Oid type) {
  if (type >= FirstNormalObjectId) on_any_row_of(PROCOID);
}

void Dependencies::on_every_name() {
  on_expression_names();
  for (const int cache : {RELNAMENSP, TYPENAMENSP, NAMESPACEOID, AUTHOID}) on_any_row_of(cache);
  on_search_path();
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
  on_name_of_schema(schema);
  on_search_path();
  const auto path = read_search_path();
  const auto place = std::ranges::find(path, schema);
  if (place == path.end()) return;
  for (const Oid earlier : std::span(path.begin(), place)) {
    add(cache, GetSysCacheHashValue2(cache, CStringGetDatum(name), ObjectIdGetDatum(earlier)));
  }
}

}  // namespace wal2json
