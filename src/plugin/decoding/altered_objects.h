#pragma once

// Finds the objects whose catalog rows a transaction changed, and the tables that depend on them.
// The commit record's invalidations list the objects, so the work is in proportion to the DDL.
//
// An invalidation during the replay only says when to check an object. Whether it has changed is
// read from the catalog, so every run finds the same changes at the same places.

#include "plugin/server/server.h"

#include "plugin/server/catalog_listener.h"
#include "plugin/server/dependencies.h"
#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"
#include "plugin/server/versions.h"
#include "plugin/server/workarounds/commit_views.h"
#include "wal2json/filter/filters.h"

namespace wal2json {

struct AffectedTable {
  Oid table;        // or a relation of another kind
  bool is_altered;  // its own rows in the catalog changed
};

// Whether a commit with these invalidations changes nothing that a decoded table is made from, as
// when it only makes and drops temporary tables. It loads nothing of the user's into a cache.
bool alters_no_table(std::span<const SharedInvalidationMessage> invalidations);

class AlteredObjects final : private CatalogListener {
 public:
  // Make it in the current memory context. It listens for as long as that lasts.
  AlteredObjects(CommitViews& commit, const Filters& filters);

  // Every table that the whole transaction can affect. Call it once, before the replay.
  std::span<const AffectedTable> all_affected();

  bool has_invalidations() const { return invalidated_ != nullptr || all_are_invalidated_; }

  // The tables that the DDL replayed since the last call can affect.
  std::span<const AffectedTable> take_newly_affected();

 private:
  struct Object {
    CatalogKey key;
    const ObjectCatalog* catalog;
    Oid oid;
    uint64 fingerprint_before;  // just before the transaction, in commit order
    uint64 fingerprint;         // when it was last found to have changed
    bool is_invalidated;
    Object* next_invalidated;
  };

  void add(const SharedInvalidationMessage& message);
  void on_relation(Oid relation) override { mark_invalidated({CatalogKey::kRelations, relation}); }
  void on_cache_row(int cache, uint32 hash) override { mark_invalidated({cache, hash}); }
  void mark_invalidated(CatalogKey key);
  void mark_invalidated(Object& object);
  bool refresh_fingerprint(Object& object);
  static uint64 fingerprint_of(const Object& object, Snapshot snapshot);

  CommitViews& commit_;
  const Filters& filters_;
  HashTable<Object> objects_;
  Object* invalidated_ = nullptr;
  bool all_are_invalidated_ = false;
};

}  // namespace wal2json
