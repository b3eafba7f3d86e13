#include "plugin/functions/table_tree.h"

#include "plugin/server/catalog.h"
#include "plugin/server/memory.h"

extern "C" {
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
}

namespace wal2json {
namespace {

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

// GRANT makes a new version of this row too, and does not affect a copy.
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
  const auto members = read_tree(table, snapshot);
  member_count_ = members.size();
  const auto ancestors = read_ancestry(table).subspan(1);
  const auto all = temporary_array<Oid>(member_count_ + ancestors.size());
  std::ranges::copy(members, all.begin());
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
