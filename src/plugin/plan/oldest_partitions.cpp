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

OldestPartitions::OldestPartitions(MemoryContext context) : answers_(context) {
  listen(context);
}

Oid OldestPartitions::under(Oid root) {
  const Answer* known = answers_.find(root);
  if (known != nullptr && stores_rows_of(known->oldest, root)) return known->oldest;
  const Oid oldest = search(root);
  answers_.find_or_add(root).oldest = oldest;
  newest_answer_ = std::max(newest_answer_, oldest);
  return oldest;
}

void OldestPartitions::assume(Oid partition) {
  for (const Oid root : read_ancestry(partition).subspan(1))
    answers_.find_or_add(root).oldest = partition;
}

void OldestPartitions::on_relation(Oid relation) {
  if (relation >= newest_answer_) return;
  const auto noted =
      std::span(invalidated_).first(std::min(invalidated_count_, invalidated_.size()));
  if (!OidIsValid(relation) || noted.size() == invalidated_.size()) {
    invalidated_count_ = invalidated_.size() + 1;
  } else if (std::ranges::find(noted, relation) == noted.end()) {
    invalidated_[invalidated_count_++] = relation;
  }
}

// More invalidations can come while this runs.
bool OldestPartitions::apply_invalidations() {
  bool outdated = false;
  for (size_t index = 0; index < invalidated_count_ && index < invalidated_.size(); ++index) {
    outdated |= forget_unless_older(invalidated_[index]);
  }
  if (std::exchange(invalidated_count_, 0) > invalidated_.size()) {
    answers_.for_each([&](const Answer& answer) {
      const bool exists = get_rel_relkind(answer.key) == RELKIND_PARTITIONED_TABLE;
      if (exists && search(answer.key) == answer.oldest) return;
      answers_.remove(answer.key);
      outdated |= exists;
    });
  }
  return outdated;
}

// Forgets the answer for each ancestor of `table`, unless that answer is the older of the two.
bool OldestPartitions::forget_unless_older(Oid table) {
  const char kind = get_rel_relkind(table);
  if (kind == '\0') answers_.remove(table);
  if (kind != RELKIND_RELATION) return false;
  bool outdated = false;
  for (const Oid root : read_ancestry(table).subspan(1)) {
    const Answer* answer = answers_.find(root);
    if (answer == nullptr || answer->oldest <= table || !stores_rows_of(table, root)) continue;
    answers_.remove(root);
    outdated = true;
  }
  return outdated;
}

}  // namespace wal2json
