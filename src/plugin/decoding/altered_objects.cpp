#include "plugin/decoding/altered_objects.h"

#include "plugin/server/catalog.h"
#include "plugin/server/fingerprints.h"
#include "plugin/server/workarounds/cache_hashes.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
}

namespace wal2json {
namespace {

constexpr AttrNumber kOidColumn = 1;
constexpr ObjectCatalog kRelations{CatalogKey::kRelations, RelationRelationId, ClassOidIndexId};

// All else that a table's description or its selection is made from.
constexpr auto kObjectCatalogs = std::to_array<ObjectCatalog>({
    {TYPEOID, TypeRelationId, TypeOidIndexId},
    {NAMESPACEOID, NamespaceRelationId, NamespaceOidIndexId},
    {ENUMOID, EnumRelationId, EnumOidIndexId},
    {PROCOID, ProcedureRelationId, ProcedureOidIndexId},
    {OPEROID, OperatorRelationId, OperatorOidIndexId},
    {COLLOID, CollationRelationId, CollationOidIndexId},
    {TSCONFIGOID, TSConfigRelationId, TSConfigOidIndexId},
    {TSDICTOID, TSDictionaryRelationId, TSDictionaryOidIndexId},
    {PUBLICATIONOID, PublicationRelationId, PublicationObjectIndexId},
    {PUBLICATIONREL, PublicationRelRelationId, PublicationRelObjectIndexId},
    kPublishedSchemas,
});

// An enum label or a publication's row is no object of its own in pg_depend.
bool is_part_of_another(const ObjectCatalog& catalog) {
  return catalog.cache == ENUMOID || std::ranges::count(kPublicationCaches, catalog.cache) > 0;
}

// Finds the tables that are made from some objects, by way of pg_depend.
class DependentSearch {
 public:
  explicit DependentSearch(const Filters& filters) : filters_(filters) {}

  void add_itself(Oid relation, bool is_altered) { found_.push_back({relation, is_altered}); }

  // An enum label or a publication's row may exist only before the change or only after it. So its
  // owner is read from every version of the row, dead ones included.
  void start_from(const ObjectCatalog& catalog, Oid object) {
    if (!is_part_of_another(catalog)) return enqueue(catalog.catalog, object);
    const auto follow = [&](HeapTuple row) { start_from_owner(catalog.cache, row); };
    scan_catalog(catalog.catalog, catalog.index, {{kOidColumn, object}}, follow, SnapshotAny);
  }

  // In the order of their OIDs, each once.
  std::span<const AffectedTable> run() {
    for (size_t next = 0; next < queue_.items().size(); ++next) {
      CHECK_FOR_INTERRUPTS();
      follow(queue_.items()[next]);
    }
    const auto found = found_.items();
    std::ranges::sort(found, {}, [](auto each) { return std::pair(each.table, !each.is_altered); });
    return {found.begin(), std::ranges::unique(found, {}, &AffectedTable::table).begin()};
  }

 private:
  struct Address {
    Oid catalog;
    Oid object;
  };

  struct Seen {
    Address key;
  };

  void start_from_owner(int cache, HeapTuple row) {
    if (cache == ENUMOID) {
      enqueue(TypeRelationId, fields_of<FormData_pg_enum>(row).enumtypid);
    } else if (cache == PUBLICATIONREL) {
      enqueue(RelationRelationId, fields_of<FormData_pg_publication_rel>(row).prrelid);
    } else if (cache == kPublishedSchemas.cache) {
      enqueue(NamespaceRelationId, published_schema_in(row));
    } else if (is_read(NameStr(fields_of<FormData_pg_publication>(row).pubname)) &&
               !std::exchange(has_every_table_, true)) {
      for (const Oid table : read_decoded_tables()) add_itself(table, false);
    }
  }

  bool is_read(std::string_view publication) const {
    return std::ranges::count(*filters_.publications, publication) > 0;
  }

  void enqueue(Oid catalog, Oid object) {
    if (!seen_) seen_.emplace(CurrentMemoryContext);
    if (seen_->find({catalog, object}) != nullptr) return;
    seen_->find_or_add({catalog, object});
    queue_.push_back({catalog, object});
  }

  void follow(Address address) {
    if (address.catalog == AttrDefaultRelationId) return add_table_of_default(address.object);
    if (address.catalog == RelationRelationId && !follow_relation(address.object)) return;
    const auto consider = [&](HeapTuple row) {
      const auto& link = fields_of<FormData_pg_depend>(row);
      if (link.classid == RelationRelationId || link.classid == AttrDefaultRelationId ||
          std::ranges::count(kObjectCatalogs, link.classid, &ObjectCatalog::catalog) > 0) {
        enqueue(link.classid, link.objid);
      }
    };
    scan_catalog(
        DependRelationId, DependReferenceIndexId,
        {{Anum_pg_depend_refclassid, address.catalog}, {Anum_pg_depend_refobjid, address.object}},
        consider);
  }

  // Adds the relation, unless it is temporary, an index or a TOAST table. Returns whether to go on
  // to the objects that depend on it. A column can have even a temporary table's type.
  bool follow_relation(Oid relation) {
    const auto row = read_class(relation);
    if (!row || row->relkind == RELKIND_INDEX || row->relkind == RELKIND_TOASTVALUE) return false;
    if (OidIsValid(row->reltype)) enqueue(TypeRelationId, row->reltype);
    if (row->relpersistence == RELPERSISTENCE_TEMP) return false;
    add_itself(relation, false);
    return true;
  }

  void add_table_of_default(Oid default_oid) {
    scan_catalog(
        AttrDefaultRelationId, AttrDefaultOidIndexId, {{kOidColumn, default_oid}},
        [&](HeapTuple row) { add_itself(fields_of<FormData_pg_attrdef>(row).adrelid, false); });
  }

  const Filters& filters_;
  std::optional<HashTable<Seen>> seen_;
  Vector<Address> queue_;
  Vector<AffectedTable> found_;
  bool has_every_table_ = false;
};

struct TemporaryObject {
  CatalogKey key;
};

bool is_used_by_another(Oid type) {
  bool is_used = false;
  const auto note = [&](HeapTuple row) {
    is_used |= fields_of<FormData_pg_depend>(row).deptype == DEPENDENCY_NORMAL;
  };
  scan_catalog(DependRelationId, DependReferenceIndexId,
               {{Anum_pg_depend_refclassid, TypeRelationId}, {Anum_pg_depend_refobjid, type}}, note,
               SnapshotAny);
  return is_used;
}

// Adds the relation and its two types, and returns whether it is temporary and nothing is made of
// those. Since it may have been dropped by now, dead rows count too.
bool add_if_temporary(Oid relation, HashTable<TemporaryObject>& objects) {
  bool is_temporary = false;
  bool is_other = false;
  Oid type = InvalidOid;
  const auto note_class = [&](HeapTuple row) {
    const auto& fields = fields_of<FormData_pg_class>(row);
    (fields.relpersistence == RELPERSISTENCE_TEMP ? is_temporary : is_other) = true;
    type = fields.reltype;
  };
  scan_catalog(RelationRelationId, ClassOidIndexId, {{kOidColumn, relation}}, note_class,
               SnapshotAny);
  if (!is_temporary || is_other) return false;
  objects.find_or_add({CatalogKey::kRelations, relation});
  const auto add_types = [&](HeapTuple row) {
    const auto& fields = fields_of<FormData_pg_type>(row);
    is_other |= fields.typrelid != relation;
    for (const Oid each : {type, fields.typarray}) {
      objects.find_or_add({TYPEOID, GetSysCacheHashValue1(TYPEOID, ObjectIdGetDatum(each))});
      is_other |= is_used_by_another(each);
    }
  };
  if (OidIsValid(type)) {
    scan_catalog(TypeRelationId, TypeOidIndexId, {{kOidColumn, type}}, add_types, SnapshotAny);
  }
  return !is_other;
}

}  // namespace

bool alters_no_table(std::span<const SharedInvalidationMessage> invalidations) {
  HashTable<TemporaryObject> temporary(CurrentMemoryContext);
  const auto is_of_no_table = [&](const SharedInvalidationMessage& message) {
    return message.id != SHAREDINVALRELCACHE_ID ||
           temporary.find({CatalogKey::kRelations, message.rc.relId}) != nullptr ||
           add_if_temporary(message.rc.relId, temporary);
  };
  const auto is_of_no_other_object = [&](const SharedInvalidationMessage& message) {
    return message.id < 0 ||
           std::ranges::count(kObjectCatalogs, message.id, &ObjectCatalog::cache) == 0 ||
           temporary.find({message.id, message.cc.hashValue}) != nullptr;
  };
  return std::ranges::all_of(invalidations, is_of_no_table) &&
         std::ranges::all_of(invalidations, is_of_no_other_object);
}

AlteredObjects::AlteredObjects(CommitViews& commit, const Filters& filters)
    : commit_(commit), filters_(filters), objects_(CurrentMemoryContext) {
  for (const SharedInvalidationMessage& message : commit.invalidations()) add(message);
  listen(CurrentMemoryContext);
}

// An invalidation of all relations has no OID, and is ignored. Only a change to a publication sends
// one, and the publication's own catalog rows say which tables are affected.
void AlteredObjects::add(const SharedInvalidationMessage& message) {
  if (message.id == SHAREDINVALRELCACHE_ID) {
    const Oid relation = message.rc.relId;
    if (relation < FirstNormalObjectId) return;
    const CatalogKey key{CatalogKey::kRelations, relation};
    objects_.find_or_add(key) = {key, &kRelations, relation};
    return;
  }
  const auto* catalog = std::ranges::find(kObjectCatalogs, message.id, &ObjectCatalog::cache);
  if (message.id < 0 || catalog == kObjectCatalogs.end()) return;
  if (!filters_.publications && std::ranges::count(kPublicationCaches, message.id) > 0) return;
  const CatalogKey key{message.id, message.cc.hashValue};
  objects_.find_or_add(key) = {key, catalog, oid_with_hash(key.cache, key.row)};
}

// Every invalidated relation is included even if it is the same before and after the transaction:
// one that was created and dropped in it can still have rows.
std::span<const AffectedTable> AlteredObjects::all_affected() {
  DependentSearch search(filters_);
  objects_.for_each([&](Object& object) {
    CHECK_FOR_INTERRUPTS();
    object.fingerprint = object.fingerprint_before = fingerprint_of(object, commit_.before());
    if (object.catalog == &kRelations) search.add_itself(object.oid, false);
    // Whatever depends on a new object has itself changed, and is found from there.
    if (object.fingerprint == 0 && !is_part_of_another(*object.catalog)) return;
    if (fingerprint_of(object, commit_.after()) != object.fingerprint) {
      search.start_from(*object.catalog, object.oid);
    }
  });
  return search.run();
}

std::span<const AffectedTable> AlteredObjects::take_newly_affected() {
  if (std::exchange(all_are_invalidated_, false)) {
    objects_.for_each([this](Object& object) { mark_invalidated(object); });
  }
  DependentSearch search(filters_);
  for (Object* next = std::exchange(invalidated_, nullptr); next != nullptr;) {
    Object& object = *std::exchange(next, next->next_invalidated);
    object.is_invalidated = false;
    if (!refresh_fingerprint(object)) continue;
    if (object.catalog == &kRelations) search.add_itself(object.oid, true);
    search.start_from(*object.catalog, object.oid);
  }
  return search.run();
}

// Takes the object's present fingerprint, and returns whether the transaction has changed it since
// the last call.
//
// Comparing the two fingerprints is not enough. Another transaction may have changed the object
// later in the WAL than this point, yet committed first. The consumer already has that version,
// while the replay still sees the one before it, which would look like a change and take the
// consumer backward. So a difference counts only once the catalog without this transaction's own
// changes equals the one just before its commit.
bool AlteredObjects::refresh_fingerprint(Object& object) {
  const uint64 fingerprint = fingerprint_of(object, nullptr);
  if (fingerprint == object.fingerprint ||
      fingerprint_of(object, commit_.others_so_far()) != object.fingerprint_before) {
    return false;
  }
  object.fingerprint = fingerprint;
  return true;
}

void AlteredObjects::mark_invalidated(CatalogKey key) {
  if (key.row == CatalogKey::kAnyRow) {
    all_are_invalidated_ = true;
  } else if (Object* object = objects_.find(key)) {
    mark_invalidated(*object);
  }
}

void AlteredObjects::mark_invalidated(Object& object) {
  if (!std::exchange(object.is_invalidated, true)) {
    object.next_invalidated = std::exchange(invalidated_, &object);
  }
}

// Only the name of a schema counts, so that a GRANT on it does not cause a check of all its tables.
uint64 AlteredObjects::fingerprint_of(const Object& object, Snapshot snapshot) {
  if (object.catalog == &kRelations) return fingerprint_of_table_in(object.oid, snapshot);
  Digest digest;
  const auto add = [&](HeapTuple row) {
    if (object.key.cache != NAMESPACEOID) return add_version(digest, row);
    digest.add(NameStr(fields_of<FormData_pg_namespace>(row).nspname));
  };
  scan_catalog(object.catalog->catalog, object.catalog->index, {{kOidColumn, object.oid}}, add,
               snapshot);
  return digest.value();
}

}  // namespace wal2json
