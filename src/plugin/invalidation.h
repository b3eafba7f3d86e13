#pragma once

#include "plugin/server.h"

#include "plugin/catalog_listener.h"
#include "plugin/memory.h"

namespace wal2json {

struct Plan;
struct Watch;

// Says that one plan was made from one part of the catalog.
struct Dependency {
  dlist_node among_dependents;
  Watch* watch;
  Plan* plan;
  Dependency* next_of_plan;
};

// A relation, a row of a system cache, or a whole system cache.
struct CatalogKey {
  static constexpr int kRelations = -1;
  static constexpr uint32 kAnyRow = 0;

  int cache;
  uint32 row;  // an OID for a relation, and otherwise the cache's hash value
};

struct Watch {
  CatalogKey key;
  dlist_head dependents;
  bool fired;
  Watch* next_fired;
};

// Knows which plans each catalog change outdates, so that churn elsewhere costs the rest nothing.
//
// The server reports a change at any time, even while a plan is being built or used. So a report
// only marks, in constant time, and plans are dropped later, between two rows.
class Invalidations final : private CatalogListener {
 public:
  // Listens for as long as `context` lasts.
  explicit Invalidations(MemoryContext context);

  void add(Plan& plan, Arena& arena, CatalogKey key);
  void remove_all_of(Plan& plan);

  bool any_pending() const { return everything_ || fired_ != nullptr; }

  // Whether every plan is outdated. Clears the mark.
  bool take_everything() { return std::exchange(everything_, false); }

  // Some outdated plan, or null. The caller drops it before asking again.
  Plan* next_outdated();

 private:
  void on_relation(Oid relation) override;
  void on_cache_row(int cache, uint32 hash) override;
  void mark_row(CatalogKey key);
  void mark(CatalogKey key);

  HashTable<Watch> watches_;
  Watch* fired_ = nullptr;
  bool everything_ = false;
};

// Records what the plan that is being built depends on.
class Dependencies {
 public:
  Dependencies(Invalidations& invalidations, Plan& plan, Arena& arena)
      : invalidations_(invalidations), plan_(plan), arena_(arena) {}

  void on_relation(Oid relation);
  void on_type(Oid type);
  void on_any_row_of(int cache);

  // The functions that print a type and its modifier can be replaced, unless they are built in.
  void on_functions_of(Oid type);

  // For text that may hold the name of any object.
  void on_every_name();

  // The name that the server prints for an object depends on what else is in the search path.
  void on_name_of_relation(Oid relation);
  void on_name_of_type(Oid type);

 private:
  void on_namesakes(int cache, const char* name, Oid schema);
  void add(int cache, uint32 row) { invalidations_.add(plan_, arena_, {cache, row}); }

  Invalidations& invalidations_;
  Plan& plan_;
  Arena& arena_;
};

}  // namespace wal2json
