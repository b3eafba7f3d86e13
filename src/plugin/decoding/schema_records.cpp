#include "plugin/decoding/schema_records.h"

#include "plugin/server/catalog.h"
#include "plugin/server/fingerprints.h"
#include "plugin/server/versions.h"

extern "C" {
#include "catalog/pg_namespace.h"
}

namespace wal2json {
namespace {

using CopiedAs = AfterSnapshot::CopiedAs;

Gone::Reason why_gone(const SchemaState& state) {
  switch (state.status) {
    case SchemaState::Status::kAbsent: return Gone::Reason::kDropped;
    case SchemaState::Status::kUnlogged: return Gone::Reason::kUnlogged;
    default: return Gone::Reason::kUnselected;
  }
}

bool is_named_in(Snapshot snapshot, Oid table, const TableName& name) {
  const auto row = read_class(table, snapshot);
  if (!row || name.table != NameStr(row->relname)) return false;
  bool is_same = false;
  const auto compare = [&](HeapTuple schema) {
    is_same = name.schema == NameStr(fields_of<FormData_pg_namespace>(schema).nspname);
  };
  scan_catalog(NamespaceRelationId, NamespaceOidIndexId,
               {{Anum_pg_namespace_oid, row->relnamespace}}, compare, snapshot);
  return is_same;
}

}  // namespace

bool refuse_as_own_message(const Options& options, const FormatTraits& traits, const char* prefix) {
  const bool is_mark = options.mark_rows && prefix == kMarkPrefix;
  if (!is_mark && (!traits.has_schema_messages || prefix != SchemaMessages::kPrefix)) return false;
  ereport(WARNING, errmsg("leaving out a logical message with the prefix \"%s\"", prefix),
          errdetail("With \"%s\", only the plugin's own messages have that prefix.",
                    is_mark ? "mark-rows" : "schema-messages"),
          errhint("Give the application's messages another prefix."));
  return true;
}

const Transaction& SchemaRecords::open() const {
  const Transaction& transaction = parts_.transactions.open({txn_->xid});
  parts_.transactions.mark(InvalidOid, InvalidOid);
  return transaction;
}

// If some leaves were copied before a change to their root and some after it, the copies do not fit
// together, so the root is stale. Under schema-messages the name is sent even if a snapshot shows
// it, because no later row repeats which table has that name.
void SchemaRecords::describe(TrackedTable& table) {
  const Coverage coverage = coverage_of(table);
  const bool waits_for_rows = table.before.status == SchemaState::Status::kAbsent &&
                              !parts_.pipeline.traits().sends_schema_in_full;
  if ((coverage == Coverage::kNone && !waits_for_rows) || has_messages()) send_description(table);
  if (coverage == Coverage::kSomeLeaves) send_stale(table, {.reason = Stale::Reason::kUnknown});
}

void SchemaRecords::gone(TrackedTable& table) {
  table.described = 0;
  table.is_stale = false;
  if (parts_.after_snapshot.saw_as(txn_, table.key, CopiedAs::kItself)) return;
  const Gone record{position(), {table.before.sent_name, table.key}, why_gone(table.known)};
  if (has_messages()) return messages().gone(open(), record);
  parts_.pipeline.send(open(), record);
}

void SchemaRecords::stale(TrackedTable& table, TrackedTable& source, Stale::Reason reason,
                          const SchemaState* range) {
  if (!table.has_own_name() || parts_.after_snapshot.saw_as(txn_, table.key, CopiedAs::kItself)) {
    return;
  }
  // A snapshot of the partition makes the record needless, unless the partition has left the table:
  // the consumer then still has its old rows there.
  const bool has_left = source.known.sent_as != table.key;
  if (!has_left && parts_.after_snapshot.saw_as(txn_, source.key, CopiedAs::kPartition) &&
      &source != &table) {
    return;
  }
  if (range == nullptr || &source == &table || coverage_of(table) != Coverage::kNone) {
    return send_stale(table, {.reason = reason});
  }
  if (std::exchange(source.is_stale, !has_left) && !has_left) return;
  // The condition has the columns' names, which this transaction may have changed.
  const bool has_same_columns = table.before.definition == table.known.definition;
  send_stale(table, {.reason = reason,
                     .partition = NamedTable{range->own_name, source.key},
                     .bound = range->bound,
                     .condition = has_same_columns ? range->condition : std::nullopt});
}

bool SchemaRecords::start_rewrite(TrackedTable& table) {
  if (coverage_of(table) == Coverage::kAll) return false;
  if (coverage_of(table) == Coverage::kSomeLeaves || !sends_rewrites_of(table.known.described_by)) {
    send_stale(table, {.reason = wants_rewritten_rows() ? Stale::Reason::kUnknown
                                                        : Stale::Reason::kRewrite});
    return false;
  }
  send_description(table);
  const TruncatedTable truncated{table.known.sent_name};
  parts_.pipeline.emitter().truncate(
      open(), {.lsn = position(), .tables = {&truncated, 1}, .is_rewrite = true});
  return true;
}

// Only include-schema-changes asks for them. So any other consumer can ignore schema changes, and
// get the same rows as without them: no table twice, and no materialized view that it did not
// filter.
bool SchemaRecords::wants_rewritten_rows() const {
  return parts_.pipeline.traits().sends_schema_in_full && !has_messages();
}

bool SchemaRecords::sends_rewrites_of(Oid table) const {
  return wants_rewritten_rows() &&
         parts_.pipeline.lasting_plan(table).actions.contains(Action::kInsert);
}

// A snapshot of a partitioned table in the middle of a tree also covers the partitions that it had
// earlier, so every level below `root` is tried.
bool SchemaRecords::is_in_snapshot_under(Oid root, Oid partition) const {
  const auto ancestry = read_ancestry(partition);
  const auto top = std::ranges::find(ancestry, root);
  return top != ancestry.end() && std::any_of(ancestry.begin(), top, [&](Oid part) {
           return parts_.after_snapshot.saw_as(txn_, part, CopiedAs::kPartition);
         });
}

SchemaRecords::Coverage SchemaRecords::coverage_of(TrackedTable& table) const {
  if (!may_be_in_snapshot()) return Coverage::kNone;
  if (parts_.after_snapshot.saw_as(txn_, table.key, CopiedAs::kItself)) return Coverage::kAll;
  if (!table.coverage) table.coverage = coverage_of_leaves(table.key);
  return *table.coverage;
}

SchemaRecords::Coverage SchemaRecords::coverage_of_leaves(Oid root) const {
  bool any = false;
  bool all = true;
  for (const Oid member : read_tree(root).subspan(1)) {
    if (get_rel_relkind(member) != RELKIND_RELATION || !is_decoded_table(member)) continue;
    const bool saw = parts_.after_snapshot.saw_as(txn_, member, CopiedAs::kPartition);
    any |= saw;
    all &= saw;
  }
  if (!any) return Coverage::kNone;
  return all ? Coverage::kAll : Coverage::kSomeLeaves;
}

// Renaming a schema or altering a publication does not wait for writers. One that commits after
// that has its rows sent under a name which the consumer has replaced or dropped, so that name is
// sent again. Format 3 needs none of this, since it describes a table before any row that needs it.
void SchemaRecords::send_outdated_name(TrackedTable& table, const TrackedTable& leaf) {
  if (!table.has_own_name() || coverage_of(table) == Coverage::kAll) return;
  Snapshot newest = newest_snapshot(parts_.context);
  const auto ancestry = leaf.known.ancestry;
  if (!is_named_in(newest, table.key, table.known.sent_name) ||
      (parts_.has_publications && fingerprint_of_publishing(ancestry, nullptr) !=
                                      fingerprint_of_publishing(ancestry, newest))) {
    send_description(table);
  }
}

void SchemaRecords::send_description(TrackedTable& table) {
  const bool is_new =
      std::exchange(table.described, table.known.definition) != table.known.definition;
  if (has_messages()) {
    if (is_new) messages().name(open(), {table.known.sent_name, table.key}, position());
    return;
  }
  const Plan& plan = parts_.pipeline.lasting_plan(table.known.described_by);
  if (is_new) {
    parts_.pipeline.describe(open(), plan, position());
  } else {
    parts_.pipeline.describe_if_new(open(), plan, position());
  }
}

// The copy that the consumer takes in response will show this whole transaction, so one record for
// the table is enough.
void SchemaRecords::send_stale(TrackedTable& table, Stale record) {
  if (table.is_stale) return;
  table.is_stale = !record.partition;
  record.lsn = position();
  record.table = {table.known.sent_name, table.key};
  if (has_messages()) return messages().stale(open(), record);
  send_description(table);
  parts_.pipeline.emitter().relations()->stale(open(), record);
}

// It lasts as long as the current memory context.
SchemaMessages SchemaRecords::messages() const {
  static constexpr ErrorDetails kNoDetails;
  ContextArena arena(CurrentMemoryContext);
  return {parts_.pipeline.emitter(), arena.make<ServerBuffer>(makeStringInfo(), kNoDetails)};
}

}  // namespace wal2json
