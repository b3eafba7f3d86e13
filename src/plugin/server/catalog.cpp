#include "plugin/server/catalog.h"

#include "plugin/server/memory.h"
#include "plugin/server/versions.h"

extern "C" {
#include "catalog/pg_inherits.h"
#include "catalog/pg_partitioned_table.h"
}

namespace wal2json {
namespace {

std::span<const AttrNumber> copy_columns(const int2vector& numbers, int count) {
  const auto columns = temporary_array<AttrNumber>(static_cast<size_t>(count));
  std::copy_n(&numbers.values[0], columns.size(), columns.begin());
  return columns;
}

bool is_decoded(const FormData_pg_class& row) {
  return can_be_decoded(row) && row.relpersistence == RELPERSISTENCE_PERMANENT;
}

template <typename Wanted>
std::span<const Oid> relations_where(Wanted wanted) {
  List* found = NIL;
  scan_catalog(RelationRelationId, ClassOidIndexId, {}, [&](HeapTuple row) {
    const auto& relation = fields_of<FormData_pg_class>(row);
    if (wanted(relation)) found = lappend_oid(found, relation.oid);
  });
  return to_array(found);
}

// The server's get_partition_ancestors stops at a partition as soon as DETACH CONCURRENTLY starts,
// though transactions that are open by then still write to it through its parent.
std::span<const Oid> ancestry_of(Oid table, bool is_partition) {
  List* found = lappend_oid(NIL, table);
  for (int level = 0; level < list_length(found); ++level) {
    const Oid child = list_nth_oid(found, level);
    if (!(level == 0 ? is_partition : get_rel_relispartition(child))) break;
    scan_catalog(InheritsRelationId, InheritsRelidSeqnoIndexId,
                 {{Anum_pg_inherits_inhrelid, child}}, [&](HeapTuple row) {
                   found = lappend_oid(found, fields_of<FormData_pg_inherits>(row).inhparent);
                 });
  }
  return to_array(found);
}

// Most often it is in the same place, so the search starts there.
const FormData_pg_attribute* find_namesake(Relation relation,
                                           const FormData_pg_attribute* attribute) {
  const int count = RelationGetNumberOfAttributes(relation);
  for (int step = 0; step < count; ++step) {
    const FormData_pg_attribute* each =
        TupleDescAttr(RelationGetDescr(relation), (attribute->attnum - 1 + step) % count);
    if (!each->attisdropped && strcmp(NameStr(each->attname), NameStr(attribute->attname)) == 0) {
      return each;
    }
  }
  return nullptr;
}

}  // namespace

std::span<Oid> to_array(const List* oids) {
  const auto array = temporary_array<Oid>(static_cast<size_t>(list_length(oids)));
  for (size_t index = 0; index < array.size(); ++index) {
    array[index] = list_nth_oid(oids, static_cast<int>(index));
  }
  return array;
}

List* copy_catalog_rows(Oid catalog, Oid index, IndexValues values, Snapshot snapshot) {
  std::array<ScanKeyData, INDEX_MAX_KEYS> keys;
  int count = 0;
  for (const auto& [column, value] : values) {
    ScanKeyInit(&keys[count++], column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
  }
  Relation table = table_open(catalog, AccessShareLock);
  SysScanDesc scan = systable_beginscan(table, index, true, snapshot, count, keys.data());
  List* rows = NIL;
  while (HeapTuple row = systable_getnext(scan)) rows = lappend(rows, heap_copytuple(row));
  systable_endscan(scan);
  table_close(table, AccessShareLock);
  return rows;
}

Relation open_without_lock(Oid relation) {
  Relation opened = RelationIdGetRelation(relation);
  if (!RelationIsValid(opened)) elog(ERROR, "could not open relation with OID %u", relation);
  return opened;
}

FormData_pg_type read_type(Oid type) {
  HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
  if (!HeapTupleIsValid(row)) elog(ERROR, "cache lookup failed for type %u", type);
  const auto fields = fields_of<FormData_pg_type>(row);
  ReleaseSysCache(row);
  return fields;
}

TableName read_table_name(Oid relation) {
  const char* schema = get_namespace_name(get_rel_namespace(relation));
  const char* table = get_rel_name(relation);
  if (schema == nullptr || table == nullptr) {
    elog(ERROR, "cache lookup failed for relation %u", relation);
  }
  return {schema, table};
}

TableName name_of_table(Relation relation) {
  const char* schema = get_namespace_name(RelationGetNamespace(relation));
  if (schema == nullptr) {
    elog(ERROR, "cache lookup failed for namespace %u", RelationGetNamespace(relation));
  }
  return {schema, pstrdup(RelationGetRelationName(relation))};
}

Oid schema_of(Oid relation) {
  return with_relation(relation, [](Relation opened) { return RelationGetNamespace(opened); });
}

// The system cache would remember each absent OID for the life of the process.
std::optional<FormData_pg_class> read_class(Oid relation, Snapshot snapshot) {
  std::optional<FormData_pg_class> found;
  const auto keep = [&](HeapTuple row) {
    memcpy(&found.emplace(), GETSTRUCT(row), CLASS_TUPLE_SIZE);
  };
  scan_catalog(RelationRelationId, ClassOidIndexId, {{Anum_pg_class_oid, relation}}, keep,
               snapshot);
  return found;
}

bool relation_exists(Oid relation) {
  return read_class(relation).has_value();
}

std::span<const Oid> read_search_path() {
  const int length = fetch_search_path_array(nullptr, 0);
  const auto path = temporary_array<Oid>(static_cast<size_t>(length));
  fetch_search_path_array(path.data(), length);
  return path;
}

bool can_be_decoded(const FormData_pg_class& row) {
  return row.oid >= FirstNormalObjectId && row.relpersistence != RELPERSISTENCE_TEMP &&
         !OidIsValid(row.relrewrite) &&
         (row.relkind == RELKIND_RELATION || row.relkind == RELKIND_PARTITIONED_TABLE ||
          row.relkind == RELKIND_MATVIEW);
}

bool is_decoded_table(Oid relation) {
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));
  return HeapTupleIsValid(row) && is_decoded(fields_of<FormData_pg_class>(row));
}

std::span<const Oid> read_user_relations() {
  constexpr std::array kWithRows{RELKIND_RELATION, RELKIND_PARTITIONED_TABLE, RELKIND_MATVIEW,
                                 RELKIND_VIEW, RELKIND_FOREIGN_TABLE};
  return relations_where([&](const FormData_pg_class& row) {
    return row.oid >= FirstNormalObjectId && row.relpersistence != RELPERSISTENCE_TEMP &&
           std::ranges::count(kWithRows, row.relkind) > 0;
  });
}

std::span<const Oid> read_decoded_tables() {
  return relations_where(is_decoded);
}

std::span<const Oid> read_ancestry(Oid table) {
  return ancestry_of(table, get_rel_relispartition(table));
}

std::span<const Oid> read_ancestry(Relation table) {
  return ancestry_of(RelationGetRelid(table), table->rd_rel->relispartition);
}

std::span<const Oid> read_tree(Oid table, Snapshot snapshot) {
  List* members = lappend_oid(NIL, table);
  for (int index = 0; index < list_length(members); ++index) {
    const Oid parent = list_nth_oid(members, index);
    if (get_rel_relkind(parent) != RELKIND_PARTITIONED_TABLE) continue;
    List* partitions = NIL;
    const auto add = [&](HeapTuple row) {
      partitions = lappend_oid(partitions, fields_of<FormData_pg_inherits>(row).inhrelid);
    };
    scan_catalog(InheritsRelationId, InheritsParentIndexId, {{Anum_pg_inherits_inhparent, parent}},
                 add, snapshot);
    list_sort(partitions, list_oid_cmp);
    members = list_concat(members, partitions);
  }
  return to_array(members);
}

bool has_columns_of(Oid table, Oid ancestor) {
  Relation own = open_without_lock(table);
  Relation opened = open_without_lock(ancestor);
  bool has_all = true;
  for (int index = 0; has_all && index < RelationGetNumberOfAttributes(opened); ++index) {
    const FormData_pg_attribute* attribute = TupleDescAttr(RelationGetDescr(opened), index);
    if (attribute->attisdropped) continue;
    const FormData_pg_attribute* same = find_namesake(own, attribute);
    has_all = same != nullptr && same->atttypid == attribute->atttypid;
  }
  RelationClose(opened);
  RelationClose(own);
  return has_all;
}

AttrNumber same_attribute_in(Oid relation, const FormData_pg_attribute* attribute) {
  if (relation == attribute->attrelid) return attribute->attnum;
  return with_relation(relation, [&](Relation opened) {
    const FormData_pg_attribute* same = find_namesake(opened, attribute);
    if (same == nullptr) {
      elog(ERROR, "relation %u lacks attribute %d of relation %u", relation, attribute->attnum,
           attribute->attrelid);
    }
    return same->attnum;
  });
}

ReplicaIdentity replica_identity_of(Relation relation) {
  switch (relation->rd_rel->relreplident) {
    case REPLICA_IDENTITY_DEFAULT: return ReplicaIdentity::kDefault;
    case REPLICA_IDENTITY_INDEX: return ReplicaIdentity::kIndex;
    case REPLICA_IDENTITY_FULL: return ReplicaIdentity::kFull;
    default: return ReplicaIdentity::kNothing;
  }
}

// A materialized view can have no NOT NULL, so there any columns will do. Among several indexes,
// the choice goes by their columns, since REINDEX can give an index another OID.
static void consider_as_unique_key(Relation relation, HeapTuple row, Keys& keys) {
  const auto& index = fields_of<FormData_pg_index>(row);
  const auto columns = copy_columns(index.indkey, index.indnkeyatts);
  const auto is_required = [&](AttrNumber column) {
    if (column <= 0) return false;
    return relation->rd_rel->relkind == RELKIND_MATVIEW ||
           is_never_null(relation, TupleDescAttr(RelationGetDescr(relation), column - 1));
  };
  if (!heap_attisnull(row, Anum_pg_index_indpred, nullptr)) return;
  if (!std::ranges::all_of(columns, is_required)) return;
  const bool is_deferrable = !index.indimmediate;
  const bool is_better = is_deferrable == keys.unique_is_deferrable
                             ? std::ranges::lexicographical_compare(columns, keys.unique)
                             : !is_deferrable;
  if (!keys.unique.empty() && !is_better) return;
  keys.unique = columns;
  keys.unique_is_deferrable = is_deferrable;
}

// The relation cache would open, and lock, every index of the table to say the same.
Keys read_keys(Relation relation) {
  const char identity = relation->rd_rel->relreplident;
  Keys keys;
  List* unfinished = NIL;
  const auto consider = [&](HeapTuple row) {
    const auto& index = fields_of<FormData_pg_index>(row);
    if (!index.indislive || !(index.indisunique || index.indisprimary)) return;
    if (!index.indisvalid) {
      unfinished = lappend_oid(unfinished, index.indexrelid);
      return;
    }
    if (index.indisprimary) {
      keys.primary = copy_columns(index.indkey, index.indnkeyatts);
      keys.primary_is_deferrable = !index.indimmediate;
    } else {
      consider_as_unique_key(relation, row, keys);
    }
    const bool chosen = identity == REPLICA_IDENTITY_DEFAULT
                            ? index.indisprimary
                            : identity == REPLICA_IDENTITY_INDEX && index.indisreplident;
    if (chosen && index.indimmediate) keys.identity = copy_columns(index.indkey, index.indnkeyatts);
  };
  scan_catalog(IndexRelationId, IndexIndrelidIndexId,
               {{Anum_pg_index_indrelid, RelationGetRelid(relation)}}, consider);
  if (unfinished != NIL) keys.unfinished = to_array(unfinished);
  return keys;
}

std::span<const AttrNumber> read_partition_key(Oid table) {
  HeapTuple row = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(table));
  if (!HeapTupleIsValid(row)) elog(ERROR, "cache lookup failed for partition key of %u", table);
  const auto& key = fields_of<FormData_pg_partitioned_table>(row);
  return copy_columns(key.partattrs, key.partnatts);
}

Oid read_default_partition(Oid table) {
  Oid found = InvalidOid;
  scan_catalog(PartitionedRelationId, PartitionedRelidIndexId,
               {{Anum_pg_partitioned_table_partrelid, table}}, [&](HeapTuple row) {
                 found = fields_of<FormData_pg_partitioned_table>(row).partdefid;
               });
  return found;
}

}  // namespace wal2json
