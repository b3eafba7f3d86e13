#include "plugin/functions/table_tree.h"

#include "plugin/server/catalog.h"
#include "plugin/server/memory.h"

extern "C" {
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
}

namespace wal2json {
namespace {

const FormData_pg_inherits& link_at(const List* rows, int index) {
  return fields_of<FormData_pg_inherits>(static_cast<HeapTuple>(list_nth(rows, index)));
}

List* partitions_of(Oid table, Snapshot snapshot) {
  if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE) return NIL;
  const List* rows = copy_catalog_rows(InheritsRelationId, InheritsParentIndexId,
                                       {{Anum_pg_inherits_inhparent, table}}, snapshot);
  List* partitions = NIL;
  for (int index = 0; index < list_length(rows); ++index) {
    partitions = lappend_oid(partitions, link_at(rows, index).inhrelid);
  }
  list_sort(partitions, list_oid_cmp);
  return partitions;
}

// Whether the rows that a catalog has for a table differ between `snapshot` and now.
template <typename Same>
bool rows_differ(Oid catalog, Oid index, IndexValues table, Snapshot snapshot, Same same) {
  List* then = copy_catalog_rows(catalog, index, table, snapshot);
  List* now = copy_catalog_rows(catalog, index, table);
  bool differ = list_length(then) != list_length(now);
  for (int row = 0; !differ && row < list_length(now); ++row) {
    differ = !same(static_cast<HeapTuple>(list_nth(then, row)),
                   static_cast<HeapTuple>(list_nth(now, row)));
  }
  list_free_deep(then);
  list_free_deep(now);
  return differ;
}

bool same_version(HeapTuple then, HeapTuple now) {
  return HeapTupleHeaderGetRawXmin(then->t_data) == HeapTupleHeaderGetRawXmin(now->t_data);
}

// GRANT makes a new version of this row too, and has no bearing on a copy.
bool same_table(HeapTuple then, HeapTuple now) {
  const auto essence = [](HeapTuple row) {
    const auto& table = fields_of<FormData_pg_class>(row);
    return std::tuple(table.relfilenode, std::string_view(NameStr(table.relname)),
                      table.relnamespace, table.relpersistence, table.relreplident);
  };
  return essence(then) == essence(now);
}

}  // namespace

TableTree::TableTree(Oid table, Snapshot snapshot) {
  List* members = lappend_oid(NIL, table);
  for (int index = 0; index < list_length(members); ++index) {
    members = list_concat(members, partitions_of(list_nth_oid(members, index), snapshot));
  }
  member_count_ = static_cast<size_t>(list_length(members));
  const auto ancestors = read_ancestry(table).subspan(1);
  const auto all = temporary_array<Oid>(member_count_ + ancestors.size());
  for (size_t index = 0; index < member_count_; ++index) {
    all[index] = list_nth_oid(members, static_cast<int>(index));
  }
  std::ranges::copy(ancestors, all.subspan(member_count_).begin());
  all_ = all;
}

void TableTree::lock() const {
  Oid contended = all_.front();
  for (;;) {
    LockRelationOid(contended, AccessShareLock);
    const auto refused = std::ranges::find_if_not(
        all_, [](Oid table) { return ConditionalLockRelationOid(table, AccessShareLock); });
    UnlockRelationOid(contended, AccessShareLock);
    if (refused == all_.end()) return;
    for (const Oid table : std::span(all_.begin(), refused)) {
      UnlockRelationOid(table, AccessShareLock);
    }
    contended = *refused;
  }
}

void TableTree::unlock() const {
  for (const Oid table : all_) UnlockRelationOid(table, AccessShareLock);
}

Oid TableTree::changed_since(Snapshot snapshot) const {
  const auto changed = std::ranges::find_if(all_, [&](Oid table) {
    return rows_differ(RelationRelationId, ClassOidIndexId, {{Anum_pg_class_oid, table}}, snapshot,
                       same_table) ||
           rows_differ(AttributeRelationId, AttributeRelidNumIndexId,
                       {{Anum_pg_attribute_attrelid, table}}, snapshot, same_version) ||
           rows_differ(InheritsRelationId, InheritsRelidSeqnoIndexId,
                       {{Anum_pg_inherits_inhrelid, table}}, snapshot, same_version);
  });
  if (changed != all_.end()) return *changed;
  return TableTree(all_.front(), snapshot) == *this ? InvalidOid : all_.front();
}

}  // namespace wal2json
