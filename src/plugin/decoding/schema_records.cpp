#include "plugin/decoding/schema_records.h"

#include "plugin/server/catalog.h"

namespace wal2json {
namespace {

using CopiedAs = AfterSnapshot::CopiedAs;

Gone::Reason why_gone(const Standing& standing) {
  switch (standing.state) {
    case Standing::State::kAbsent: return Gone::Reason::kDropped;
    case Standing::State::kUnlogged: return Gone::Reason::kUnlogged;
    default: return Gone::Reason::kUnselected;
  }
}

}  // namespace

// Leaves that were copied on either side of a change to their root do not fit together.
void SchemaRecords::describe(TrackedTable& table) {
  switch (shown_of(table)) {
    case Shown::kNone: return send_description(table);
    case Shown::kSomeLeaves: return send_stale(table, {.reason = Stale::Reason::kUnknown});
    case Shown::kAll: return;
  }
}

void SchemaRecords::gone(TrackedTable& table) {
  table.described = 0;
  table.is_stale = false;
  if (parts_.after_snapshot.saw_as(txn_, table.key, CopiedAs::kItself)) return;
  parts_.pipeline.send(open(),
                       {position(), {table.before.sent_name, table.key}, why_gone(table.known)});
}

void SchemaRecords::stale(TrackedTable& table, TrackedTable& source, Stale::Reason reason,
                          const Standing* range) {
  if (!table.has_own_name() || parts_.after_snapshot.saw_as(txn_, table.key, CopiedAs::kItself)) {
    return;
  }
  // A copy of a partition says nothing of a table that it has left.
  const bool has_left = source.known.sent_as != table.key;
  if (!has_left && parts_.after_snapshot.saw_as(txn_, source.key, CopiedAs::kPartition) &&
      &source != &table) {
    return;
  }
  if (range == nullptr || &source == &table || shown_of(table) != Shown::kNone) {
    return send_stale(table, {.reason = reason});
  }
  if (std::exchange(source.is_stale, !has_left) && !has_left) return;
  send_stale(table, {.reason = reason,
                     .partition = NamedTable{range->own_name, source.key},
                     .bound = range->bound});
}

bool SchemaRecords::start_rewrite(TrackedTable& table) {
  if (shown_of(table) == Shown::kAll) return false;
  const Plan& plan = parts_.pipeline.lasting_plan(table.known.described_by);
  if (shown_of(table) == Shown::kSomeLeaves || !plan.actions.contains(Action::kInsert)) {
    send_stale(table, {.reason = Stale::Reason::kUnknown});
    return false;
  }
  send_description(table);
  const TruncatedTable truncated{table.known.sent_name};
  parts_.pipeline.emitter().truncate(
      open(), {.lsn = position(), .tables = {&truncated, 1}, .is_rewrite = true});
  return true;
}

SchemaRecords::Shown SchemaRecords::shown_of(TrackedTable& table) const {
  if (!parts_.after_snapshot.may_have_seen(txn_)) return Shown::kNone;
  if (parts_.after_snapshot.saw_as(txn_, table.key, CopiedAs::kItself)) return Shown::kAll;
  if (!table.shown) table.shown = shown_of_leaves(table.key);
  return *table.shown;
}

SchemaRecords::Shown SchemaRecords::shown_of_leaves(Oid root) const {
  bool any = false;
  bool all = true;
  for (const Oid member : read_tree(root).subspan(1)) {
    if (get_rel_relkind(member) != RELKIND_RELATION || !is_decoded_table(member)) continue;
    const bool saw = parts_.after_snapshot.saw_as(txn_, member, CopiedAs::kPartition);
    any |= saw;
    all &= saw;
  }
  if (!any) return Shown::kNone;
  return all ? Shown::kAll : Shown::kSomeLeaves;
}

void SchemaRecords::send_description(TrackedTable& table) {
  const Plan& plan = parts_.pipeline.lasting_plan(table.known.described_by);
  if (std::exchange(table.described, table.known.definition) != table.known.definition) {
    parts_.pipeline.describe(open(), plan, position());
  } else {
    parts_.pipeline.describe_if_new(open(), plan, position());
  }
}

// The new copy will show this whole transaction, so one record for the table is enough.
void SchemaRecords::send_stale(TrackedTable& table, Stale record) {
  if (table.is_stale) return;
  table.is_stale = !record.partition;
  send_description(table);
  record.lsn = position();
  record.table = {table.known.sent_name, table.key};
  parts_.pipeline.emitter().relations()->stale(open(), record);
}

}  // namespace wal2json
