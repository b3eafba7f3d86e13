// The part of SchemaChanges that turns the difference between two SchemaStates into records.

#include "plugin/decoding/schema_changes.h"

#include "plugin/decoding/default_split.h"
#include "plugin/server/workarounds/file_history.h"

namespace wal2json {

// Brings the consumer up to date on these tables. Every `gone` is sent first, since another table
// may take over the name. The descriptions follow, and every `stale` comes last.
void SchemaChanges::reconcile(std::span<const Oid> tables) {
  pipeline_.drop_outdated_plans();
  Vector<TrackedTable*> batch;
  for (const Oid table : tables) add_to_batch(table, batch);
  const auto all = batch.items();
  std::ranges::sort(all, {}, &TrackedTable::key);

  for (TrackedTable* table : all) {
    if (table->had_own_name() && !table->has_own_name()) records_.gone(*table);
  }
  for (TrackedTable* table : all) {
    if (!table->has_own_name()) continue;
    if (!table->had_own_name() || table->before.definition != table->known.definition) {
      records_.describe(*table);
    }
  }
  for (TrackedTable* table : all) {
    if (table->before.digest != table->known.digest) compare_rows(*table);
    compare_bounds(table->key);
  }
  for (TrackedTable* table : all) {
    table->before = table->known;
    table->is_reconciling = false;
  }
}

// Reads the table's present state and adds it to the batch. A partition also adds the roots that
// its rows were and are sent under, since its records name them.
// NOLINTNEXTLINE(misc-no-recursion): it visits each table once
void SchemaChanges::add_to_batch(Oid oid, Vector<TrackedTable*>& batch) {
  if (!OidIsValid(oid)) return;
  TrackedTable& table = track(oid);
  if (std::exchange(table.is_reconciling, true)) return;
  batch.push_back(&table);
  const SchemaState now = read_state(oid, table.transient);
  if (now.digest == 0 || now.digest != table.known.digest) table.known = now.copy_to(arena_);
  add_to_batch(table.before.sent_as, batch);
  add_to_batch(table.known.sent_as, batch);
}

// Decides whether the consumer's copy of the table's rows is still right after its state changed.
void SchemaChanges::compare_rows(TrackedTable& table) {
  const SchemaState& before = table.before;
  const SchemaState& now = table.known;
  if (before.kind == RELKIND_PARTITIONED_TABLE || now.kind == RELKIND_PARTITIONED_TABLE) return;
  const bool has_moved = before.sent_as != now.sent_as;
  if (has_moved) {
    table.pending_stale.reset();
    table.is_stale = false;  // that was said under another name
    if (table.may_have_rows && OidIsValid(before.sent_as) && !table.had_own_name()) {
      report_departure(table);
    }
  }
  if (!now.is_logged()) table.may_have_rows = false;
  if (table.is_being_truncated) table.pending_stale.reset();
  if (!table.may_have_rows || table.is_starting_rewrite || table.is_being_truncated) return;

  const bool has_new_file = before.file != now.file && commit_ != nullptr;
  const FileOrigin origin = has_new_file ? origin_of_file(table.key, now.file) : FileOrigin::kOther;
  const bool may_have_lost_rows =
      has_new_file && ((now.kind == RELKIND_MATVIEW && origin != FileOrigin::kCopy) ||
                       was_unlogged_within(table.key, *commit_));
  if (may_have_lost_rows && !has_moved) {
    report(table, Stale::Reason::kUnknown, true);
  } else if (origin == FileOrigin::kEmptyRewrite) {
    table.may_have_rows = false;
    table.pending_stale.reset();
  } else if (has_moved) {
    report_arrival(table);
  } else {
    compare_kept_rows(table, has_new_file);
  }
}

// For a table whose rows are still sent under the same name. A difference that a rewrite would mend
// only makes `stale` pending. ALTER TABLE changes the catalog of every table that it reaches before
// it rewrites the first, so this table's rewrite may be yet to come.
void SchemaChanges::compare_kept_rows(TrackedTable& table, bool was_copied) {
  const SchemaDiff diff = diff_between(table.before, table.known);
  const auto forgot_older_values = [&] {
    return diff.first_new_column &&
           has_forgotten_missing_value(table.key, *diff.first_new_column, *commit_);
  };
  if (diff.filter_changed) {
    report(table, Stale::Reason::kFilter, false);
  } else if (diff.text_changed ||
             (diff.columns_changed && pipeline_.traits().has_schema_messages)) {
    report(table, Stale::Reason::kValues, false);
  } else if (table.pending_stale) {
    return;
  } else if (diff.has_unshown_values || (was_copied && forgot_older_values())) {
    table.pending_stale = {Stale::Reason::kUnknown};
  } else if (diff.type_changed) {
    table.pending_stale = {Stale::Reason::kValues};
  }
}

// A new partition that takes a range from a default partition moves no row. It makes the root stale
// only if the consumer's snapshots show this transaction for one of the two and not the other. See
// default_split.h.
void SchemaChanges::compare_bounds(Oid table) {
  if (commit_ == nullptr || !records_.may_be_in_snapshot()) return;
  const DefaultSplit split = find_default_split(table, *commit_);
  for (const Oid default_leaf : split.default_leaves) {
    const Oid name = read_state(default_leaf, InvalidOid).sent_as;
    if (!OidIsValid(name) || name == default_leaf) continue;
    const auto fits = [&](Oid new_leaf) {
      return records_.is_in_snapshot_under(name, new_leaf) ==
             records_.is_in_snapshot_under(name, default_leaf);
    };
    if (std::ranges::all_of(split.new_leaves, fits)) continue;
    TrackedTable& root = track(name);
    records_.stale(root, root, Stale::Reason::kUnknown);
  }
}

void SchemaChanges::report_departure(TrackedTable& leaf) {
  TrackedTable& root = track(leaf.before.sent_as);
  const auto reason =
      leaf.known.has_ancestor(root.key) ? Stale::Reason::kFilter : Stale::Reason::kDetached;
  records_.stale(root, leaf, reason, &leaf.before);
}

void SchemaChanges::report_arrival(TrackedTable& table) {
  const Oid name = table.known.sent_as;
  if (!OidIsValid(name)) return;
  if (!table.has_own_name() && !table.before.has_ancestor(name)) {
    return report(table, Stale::Reason::kAttached, true);
  }
  report(table, Stale::Reason::kSelected, track(name).had_own_name());
}

// Sends `stale` for the table that the rows of `source` are sent under, if there is one. With
// `of_partition`, the record may be limited to the rows of `source`.
void SchemaChanges::report(TrackedTable& source, Stale::Reason reason, bool of_partition) {
  if (!OidIsValid(source.known.sent_as)) return;
  records_.stale(track(source.known.sent_as), source, reason,
                 of_partition ? &source.known : nullptr);
}

}  // namespace wal2json
