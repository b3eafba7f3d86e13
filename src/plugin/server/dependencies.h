#pragma once

// Knows which plans each change to the catalog outdates, so that churn elsewhere costs the rest
// nothing.
//
// An invalidation can arrive at any time, even while a plan is being built or used. So it only sets
// a mark, in constant time, and the mark stays until the plan is dropped, between two rows.

#include "plugin/server/server.h"

#include "plugin/server/catalog_listener.h"
#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"

namespace wal2json {

struct Dependency;
struct Watch;

// Something that was made from the catalog, and must go when a part that it was made from changes.
struct Dependent {
  Dependency* dependencies = nullptr;
};

// Says that one dependent was made from one part of the catalog.
struct Dependency {
  dlist_node among_dependents;
  Watch* watch;
  Dependent* dependent;
  Dependency* next_of_dependent;
};

// A relation, a row of a system cache, or a whole system cache.
struct CatalogKey {
  static constexpr int kRelations = -1;
  static constexpr int kAncestors = -2;  // relations too, as their partitions see them
  static constexpr int kSearchPath = -3;
  static constexpr int kExpressionNames = -4;  // all of kExpressionNameCaches
  static constexpr uint32 kAnyRow = 0;

  int cache;
  uint32 row;  // an OID for a relation, and otherwise the cache's hash value
};

// Many invalidations do not affect a plan: a grant on its schema, say, or a new sibling partition.
// Where many plans share a part of the catalog, it is cheaper to compare a digest of what they took
// from it than to rebuild them.
struct Fingerprint {
  uint64 (*read)(Oid object) = nullptr;
  Oid object = InvalidOid;
};

// A part of the catalog that something is made from.
struct Source {
  CatalogKey key;
  Fingerprint fingerprint;
};

// One part of the catalog, and all that was made from it.
struct Watch {
  CatalogKey key;
  Fingerprint fingerprint;  // without one, every invalidation counts
  uint64 known_fingerprint;
  dlist_head dependents;
  bool fired;
  Watch* next_fired;
};

// Hears of changes to the catalog, and hands out the dependents that they have outdated.
class Watches final : private CatalogListener {
 public:
  // Listens for as long as `context` lasts.
  explicit Watches(MemoryContext context);

  void add(Dependent& dependent, Arena& arena, const Source& source);
  void remove_all_of(Dependent& dependent);

  void mark_everything() { everything_ = true; }
  bool any_pending() const { return everything_ || is_comparing_ || fired_ != nullptr; }

  // Whether every dependent is outdated. Clears the mark.
  bool take_everything();

  // Some outdated dependent, or null. The caller removes it before asking again. It may read the
  // catalog, and if that fails every dependent is outdated.
  Dependent* next_outdated();

 private:
  void on_relation(Oid relation) override;
  void on_cache_row(int cache, uint32 hash) override;
  Watch& watch_of(const Source& source);
  void mark_row(CatalogKey key);
  void mark(CatalogKey key);
  void mark(Watch& watch);
  void compare_fingerprint(Watch& watch);

  HashTable<Watch> table_;
  Watch* fired_ = nullptr;
  bool everything_ = false;
  bool is_comparing_ = false;
};

// Records what a dependent is made from, while it is being made.
class Dependencies {
 public:
  Dependencies(Watches& watches, Dependent& dependent, Arena& arena)
      : watches_(&watches), dependent_(&dependent), arena_(&arena) {}

  // Records nothing, for a result that is not kept.
  Dependencies() = default;

  // Calls `make`, and gives all that was depended on meanwhile, in the current memory context.
  template <typename Make>
  std::span<const Source> note_sources(Make make) {
    Vector<Source> sources;
    noted_ = &sources;
    make();
    noted_ = nullptr;
    return sources.items();
  }

  void on_source(const Source& source);
  void on_relation(Oid relation);
  void on_type(Oid type);
  void on_name_of_schema(Oid schema);
  void on_search_path();
  void on_expression_names();
  void on_any_row_of(int cache);

  // Takes a table and then its ancestors, and covers their schemas' names too.
  void on_ancestry(std::span<const Oid> ancestry);

  // The functions that print a type and its modifier can be replaced, unless they are built in.
  void on_functions_of(Oid type);

  // For text that may hold the name of any object.
  void on_every_name();

  // The name that the server prints for an object depends on what else is in the search path.
  void on_name_of_relation(Oid relation);
  void on_name_of_type(Oid type);

 private:
  void on_namesakes(int cache, const char* name, Oid schema);
  void add(int cache, uint32 row, Fingerprint fingerprint = {}) {
    on_source({{cache, row}, fingerprint});
  }

  Watches* watches_ = nullptr;
  Dependent* dependent_ = nullptr;
  Arena* arena_ = nullptr;
  Vector<Source>* noted_ = nullptr;
};

}  // namespace wal2json
