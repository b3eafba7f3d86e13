#include "plugin/functions/snapshot_scope.h"

#include "plugin/functions/privileges.h"
#include "plugin/plan/partition_bound.h"
#include "plugin/server/catalog.h"
#include "plugin/server/sendable_text.h"
#include "plugin/server/workarounds/fixed_settings.h"
#include "plugin/values/expressions.h"

extern "C" {
#include "utils/partcache.h"
#include "utils/ruleutils.h"
}

namespace wal2json {
namespace {

[[noreturn]] void refuse(int sqlstate, Relation table, const Objection& objection) {
  ereport(ERROR, errcode(sqlstate),
          errmsg("the stream would not send %s", quoted_name(RelationGetRelid(table))),
          errdetail("%s", objection.reason), errhint("%s", objection.hint));
}

bool is_decoded_partition(Oid partition) {
  if (is_decoded_table(partition)) return true;
  const char* name = name_for_notice(quoted_name(partition));
  ereport(WARNING, errmsg("leaving partition %s out of the snapshot", name),
          errdetail("%s", why_not_decoded(partition).reason));
  return false;
}

std::span<const SnapshotPart> selected_parts(std::span<const Relation> relations,
                                             Preview& preview) {
  const auto parts = temporary_array<SnapshotPart>(relations.size());
  size_t count = 0;
  const auto add_if_selected = [&](Relation relation) {
    const Plan& plan = preview.plan_of(relation);
    if (!plan.actions.empty()) parts[count++] = {relation, &plan};
  };
  for (Relation relation : relations) {
    CHECK_FOR_INTERRUPTS();
    if (!is_partitioned(relation) && is_decoded_partition(RelationGetRelid(relation))) {
      add_if_selected(relation);
    }
  }
  if (count == 0) add_if_selected(relations.front());
  return parts.first(count);
}

// A root that is listed while its partitions are not would pass for an empty table.
void require_selected_rows(std::span<const Relation> relations, std::span<const SnapshotPart> parts,
                           Preview& preview) {
  const auto leaf = std::ranges::find_if(relations, [](Relation relation) {
    return !is_partitioned(relation) && is_decoded_table(RelationGetRelid(relation));
  });
  const bool has_leaf = leaf != relations.end();
  if (!parts.empty() && !(has_leaf && is_partitioned(parts.front().relation))) return;

  Relation table = relations.front();
  Relation example = has_leaf ? *leaf : table;
  Objection objection = preview.why_unselected(example);
  if (example != table) {
    objection.reason = psprintf("None of its partitions is selected. One of them is %s. %s",
                                quoted_name(RelationGetRelid(example)), objection.reason);
    if (!parts.empty()) objection.hint = "Turn \"partition-root\" on, or list the partitions.";
  }
  refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, table, objection);
}

// Printing the condition locks the partition, so only a snapshot can give it.
PartitionRange range_of(Oid partition, const SnapshotPart& part, WriterEnvironment& writers) {
  PartitionRange range{.partition = {read_table_name(partition), partition}};
  FixedSettings(true).apply_to([&] {
    range.bound = print_bound(partition, *part.plan, writers);
    if (!range.bound) return;
    auto* condition = reinterpret_cast<Node*>(get_partition_qual_relid(partition));
    List* names = deparse_context_for(range.partition.name.table.data(), partition);
    range.condition =
        condition != nullptr
            ? deparse_expression(with_true_amounts(condition, writers), names, false, false)
            : "true";
  });
  return range;
}

std::span<const NamedTable> names_other_than(Oid table, std::span<const SnapshotPart> parts) {
  const auto names = temporary_array<NamedTable>(parts.size());
  std::ranges::transform(parts, names.begin(), [](const SnapshotPart& part) {
    return NamedTable{part.plan->sent_name, part.plan->sent_as};
  });
  std::ranges::sort(names, {}, &NamedTable::oid);
  const auto end = std::ranges::unique(names, {}, &NamedTable::oid).begin();
  return {names.begin(), std::remove_if(names.begin(), end,
                                        [&](const NamedTable& name) { return name.oid == table; })};
}

SnapshotSubject subject_of(Oid table, std::span<const SnapshotPart> parts,
                           WriterEnvironment& writers) {
  const Plan& first = *parts.front().plan;
  if (std::ranges::count(read_ancestry(table).subspan(1), first.sent_as) > 0) {
    return {.table = {first.sent_name, first.sent_as},
            .range = range_of(table, parts.front(), writers)};
  }
  return {.table = {read_table_name(table), table}, .parts = names_other_than(table, parts)};
}

// Lists the tables that the token covers. Partitioned tables are included, for their TRUNCATE and
// for the rows that are sent under their names.
void cover(std::span<const Relation> relations, Preview& preview, SnapshotScope& scope) {
  List* tables = NIL;
  List* partitions = NIL;
  const auto add = [&](Oid table, Oid sent_as) {
    refuse_row_security(table);
    List*& list = sent_as == table ? tables : partitions;
    list = lappend_oid(list, table);
  };
  for (Relation relation : relations) {
    if (is_partitioned(relation)) {
      add(RelationGetRelid(relation), preview.selection_of(relation).sent_as);
    }
  }
  for (const SnapshotPart& part : scope.parts) {
    if (!is_partitioned(part.relation)) add(part.plan->relation, part.plan->sent_as);
  }
  list_sort(tables, list_oid_cmp);
  list_sort(partitions, list_oid_cmp);
  scope.tables = to_array(tables);
  scope.partitions = to_array(partitions);
}

}  // namespace

SnapshotScope decide_scope(std::span<const Relation> relations, Preview& preview) {
  Relation table = relations.front();
  const Oid oid = RelationGetRelid(table);
  if (!is_decoded_table(oid)) refuse(ERRCODE_WRONG_OBJECT_TYPE, table, why_not_decoded(oid));

  const auto parts = selected_parts(relations, preview);
  require_selected_rows(relations, parts, preview);
  for (const SnapshotPart& part : parts) require_select(part.relation, *part.plan);
  if (NameGuard* guard = preview.pipeline().name_guard()) {
    for (const SnapshotPart& part : parts)
      guard->refuse_exposure_ahead_of_slots(part.plan->relation);
  }

  SnapshotScope scope{.parts = parts,
                      .subject = subject_of(oid, parts, preview.pipeline().writers())};
  scope.is_branch = scope.subject.range && is_partitioned(table);
  cover(relations, preview, scope);
  return scope;
}

}  // namespace wal2json
