#include "plugin/decoding/default_split.h"

#include "plugin/server/catalog.h"
#include "plugin/server/memory.h"

extern "C" {
#include "catalog/pg_inherits.h"
}

namespace wal2json {
namespace {

// This reads pg_inherits, because comparing SchemaStates would miss a foreign or unlogged
// partition, and one that was attached again with a new bound.
bool has_new_parent(Oid table, const CommitViews& commit) {
  bool is_new = false;
  scan_catalog(
      InheritsRelationId, InheritsRelidSeqnoIndexId, {{Anum_pg_inherits_inhrelid, table}},
      [&](HeapTuple row) { is_new |= commit.is_own(HeapTupleHeaderGetRawXmin(row->t_data)); });
  return is_new;
}

void add_ends_of_tree(Oid table, Vector<Oid>& ends) {
  for (const Oid member : read_tree(table)) {
    if (read_tree(member).size() == 1) ends.push_back(member);
  }
}

}  // namespace

DefaultSplit find_default_split(Oid table, const CommitViews& commit) {
  if (!has_new_parent(table, commit)) return {};
  Vector<Oid> default_leaves;
  const auto ancestry = read_ancestry(table);
  for (size_t level = 1; level < ancestry.size(); ++level) {
    const Oid partition = read_default_partition(ancestry[level]);
    if (OidIsValid(partition) && partition != ancestry[level - 1])
      add_ends_of_tree(partition, default_leaves);
  }
  Vector<Oid> new_leaves;
  add_ends_of_tree(table, new_leaves);
  return {new_leaves.items(), default_leaves.items()};
}

}  // namespace wal2json
