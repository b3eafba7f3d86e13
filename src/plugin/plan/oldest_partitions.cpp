#include "plugin/plan/oldest_partitions.h"

#include "plugin/server/catalog.h"

extern "C" {
#include "catalog/pg_inherits.h"
}

namespace wal2json {
namespace {

bool stores_rows_of(Oid table, Oid root) {
  if (get_rel_relkind(table) != RELKIND_RELATION) return false;
  const auto ancestry = read_ancestry(table);
  return std::ranges::find(ancestry, root) != ancestry.end() && has_columns_of(table, root);
}

Oid search(Oid root) {
  List* tree = find_all_inheritors(root, NoLock, nullptr);
  list_sort(tree, list_oid_cmp);
  for (int index = 0; index < list_length(tree); ++index) {
    if (stores_rows_of(list_nth_oid(tree, index), root)) return list_nth_oid(tree, index);
  }
  return root;
}

}  // namespace

Oid OldestPartitions::under(Oid root) {
  Found& found = recent_[root % recent_.size()];
  if (found.root != root || !stores_rows_of(found.oldest, root)) found = {root, search(root)};
  return found.oldest;
}

}  // namespace wal2json
