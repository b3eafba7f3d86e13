#include "plugin/decoding/schema_changes.h"

#include "plugin/server/catalog.h"
#include "plugin/server/fingerprints.h"

namespace wal2json {

SchemaChanges::SchemaChanges(const SchemaRecords::Parts& parts, const Options& options,
                             const ReorderBufferTXN* txn)
    : pipeline_(parts.pipeline),
      context_(parts.context),
      options_(options),
      txn_(txn),
      arena_(CurrentMemoryContext),
      records_(parts, txn),
      tables_(CurrentMemoryContext) {}

void SchemaChanges::record_initial_states(CatalogTimeline& timeline) {
  altered_ = in_context(arena_.context(), [this] {
    commit_ = &arena_.make<CommitViews>(context_);
    return &arena_.make<AlteredObjects>(*commit_, options_.filters);
  });
  commit_->look_before(txn_, timeline, [this] {
    pipeline_.drop_outdated_plans();
    for (const AffectedTable& affected : altered_->all_affected()) track(affected.table);
  });
  tables_.for_each([](TrackedTable& table) { table.is_introduced = true; });
}

// An unwanted row must not affect what is sent, or the output would depend on whether the early
// filter dropped it. Setting `may_have_rows` is safe: the early filter drops nothing once the
// transaction has changed the catalog.
Oid SchemaChanges::before_row(Relation relation, Action action) {
  if (const Oid rewritten = relation->rd_rel->relrewrite) {
    TrackedTable& table = track(rewritten);
    if (table.transient != RelationGetRelid(relation)) start_rewrite(table, relation);
    return table.skips_rewrite ? InvalidOid : rewritten;
  }
  const Oid oid = RelationGetRelid(relation);
  reconcile_changed();
  pipeline_.drop_outdated_plans();
  const Plan& plan = pipeline_.lasting_plan_with_state(oid);
  if (!plan.actions.contains(action)) {
    if (TrackedTable* table = tables_.find(oid)) table->may_have_rows = true;
    return oid;
  }
  TrackedTable& table = track(oid);
  // The root's state may have been read at another point in the WAL than this partition's. So
  // reconcile whenever a row's definition differs from that of the last row under the same root.
  TrackedTable& named = plan.sent_as == oid ? table : track(plan.sent_as);
  const uint64 definition = plan.schema_state->definition;
  const bool root_may_differ =
      &named != &table && std::exchange(named.definition_of_rows, definition) != definition;
  if (root_may_differ || table.known.digest != plan.schema_state->digest) reconcile({&oid, 1});
  records_.introduce(named, table);
  send_pending_stale(table);
  table.may_have_rows = true;
  if (&named != &table) named.is_altered = false;
  return oid;
}

void SchemaChanges::before_incomplete_change(Oid table) {
  report(track(table), Stale::Reason::kUnknown, true);
}

void SchemaChanges::before_truncation(std::span<const Relation> logged) {
  Vector<Oid> truncated;
  pipeline_.drop_outdated_plans();
  for (Relation relation : logged) {
    truncated.push_back(RelationGetRelid(relation));
    track(RelationGetRelid(relation)).is_being_truncated = true;
  }
  reconcile_changed();
  reconcile(truncated.items());
  for (const Oid oid : truncated.items()) {
    TrackedTable& table = track(oid);
    table.is_being_truncated = false;
    if (OidIsValid(table.known.sent_as)) records_.introduce(track(table.known.sent_as), table);
  }
}

// A consumer that knows only the root cannot tell which of its rows were a leaf's. So truncating a
// leaf makes the root stale, unless the root's own truncation is sent.
void SchemaChanges::after_truncation(std::span<const Relation> sent) {
  OidSet truncated(CurrentMemoryContext);
  for (Relation relation : sent) truncated.find_or_add(RelationGetRelid(relation));
  const auto wants_truncations = [&](Oid table) {
    return pipeline_.lasting_plan(table).actions.contains(Action::kTruncate);
  };
  for (Relation relation : sent) {
    TrackedTable& leaf = track(RelationGetRelid(relation));
    const Oid root = leaf.known.sent_as;
    const bool had_rows = std::exchange(leaf.may_have_rows, false);
    if (!had_rows || !OidIsValid(root) || leaf.has_own_name() || is_partitioned(relation)) continue;
    const bool is_covered = truncated.find(root) != nullptr && wants_truncations(root);
    if (!is_covered && (wants_truncations(root) || wants_truncations(leaf.key))) {
      report(leaf, Stale::Reason::kTruncated, true);
    }
  }
}

void SchemaChanges::before_commit() {
  // A table that is still absent here is new and empty, and mostly needs no record and no plan.
  const bool needs_new_tables =
      pipeline_.traits().sends_schema_in_full || records_.may_be_in_snapshot();
  Vector<Oid> all;
  tables_.for_each([&](const TrackedTable& table) {
    if (needs_new_tables || table.known.status != SchemaState::Status::kAbsent) {
      all.push_back(table.key);
    }
  });
  std::ranges::sort(all.items());
  reconcile(all.items());
  for (const Oid table : all.items()) send_pending_stale(track(table));
}

// Starts to track a table on first use. Those that the transaction's DDL affects are tracked from
// its start, so for any other the present state is the one that the consumer knows.
TrackedTable& SchemaChanges::track(Oid oid) {  // NOLINT(misc-no-recursion): once, for the root
  if (latest_ != nullptr && latest_->key == oid) return *latest_;
  TrackedTable* table = tables_.find(oid);
  if (table == nullptr) {
    const SchemaState state = read_state(oid, InvalidOid).copy_to(arena_);
    table = &tables_.find_or_add(oid);
    table->known = table->before = state;
    table->may_have_rows = state.is_logged();
    if (OidIsValid(state.sent_as) && state.sent_as != oid) track(state.sent_as);
  }
  return *(latest_ = table);
}

// Reads a table's state at the present point of the replay. During a rewrite, it has the file and
// the persistence of `transient`, which is about to replace it. The result points into a plan, so
// copy it to keep it.
SchemaState SchemaChanges::read_state(Oid table, Oid transient) {
  SchemaState state;
  in_temporary_context([&] {
    CHECK_FOR_INTERRUPTS();
    const auto row = read_class(table);
    if (!row || !can_be_decoded(*row)) return;
    const auto rewrite = OidIsValid(transient) ? read_class(transient) : std::nullopt;
    if (rewrite.value_or(*row).relpersistence == RELPERSISTENCE_PERMANENT) {
      state = *pipeline_.lasting_plan_with_state(table).schema_state;
    } else {
      state.status = SchemaState::Status::kUnlogged;
    }
    if (rewrite) {
      state.file = rewrite->relfilenode;
      state.digest = 0;
    }
    if (row->relkind == RELKIND_PARTITIONED_TABLE) state = state_from_leaves(table, state);
  });
  return state;
}

// Rows can be sent under a root that is not selected itself: one that is unlogged, or whose leaves
// alone are published. Such a root takes its state from the first leaf that is sent under it.
SchemaState SchemaChanges::state_from_leaves(Oid root, SchemaState own) {
  const bool may_name_rows =
      own.status == SchemaState::Status::kUnlogged ||
      (own.status == SchemaState::Status::kUnselected && options_.filters.publications);
  if (!options_.partition_root || !may_name_rows) return own;
  for (const Oid member : read_tree(root).subspan(1)) {
    if (get_rel_relkind(member) != RELKIND_RELATION || !is_decoded_table(member)) continue;
    const SchemaState& leaf = *pipeline_.lasting_plan_with_state(member).schema_state;
    if (leaf.sent_as != root) continue;
    return {.status = SchemaState::Status::kSelected,
            .kind = RELKIND_PARTITIONED_TABLE,
            .sent_as = root,
            .described_by = member,
            .sent_name = leaf.sent_name,
            .own_name = leaf.sent_name,
            .definition = leaf.definition};
  }
  return own;
}

// Whether another transaction altered the table later in the WAL than this point, yet committed
// first. The consumer already has that version. Describing the older one, which the replay sees
// here, would make it drop the new columns.
bool SchemaChanges::consumer_has_newer_version(Oid table) {
  return fingerprint_of_table_in(table, commit_->others_so_far()) !=
         fingerprint_of_table_in(table, commit_->before());
}

// Reconciles the tables that the DDL replayed since the last call has affected, and `also`.
void SchemaChanges::reconcile_changed(TrackedTable* also) {
  const bool has_new_ddl =
      altered_ != nullptr && altered_->has_invalidations() && has_own_changes_so_far();
  if (!has_new_ddl && also == nullptr) return;
  Vector<Oid> changed;
  if (also != nullptr) changed.push_back(also->key);
  for (const AffectedTable& affected :
       has_new_ddl ? altered_->take_newly_affected() : std::span<const AffectedTable>()) {
    TrackedTable* table = tables_.find(affected.table);
    if (table == nullptr || (!affected.is_altered && consumer_has_newer_version(table->key)))
      continue;
    table->is_altered |= affected.is_altered;
    changed.push_back(table->key);
  }
  reconcile(changed.items());
}

void SchemaChanges::start_rewrite(TrackedTable& table, Relation transient) {
  const Oid known_as = table.may_have_rows ? table.known.sent_as : InvalidOid;
  table.transient = RelationGetRelid(transient);
  table.is_starting_rewrite = true;
  table.described = 0;
  reconcile_changed(&table);
  table.is_starting_rewrite = false;

  if (table.known.status != SchemaState::Status::kSelected) {
    table.skips_rewrite = true;
  } else if (table.has_own_name()) {
    table.skips_rewrite = !records_.start_rewrite(table);
  } else {
    table.skips_rewrite = !start_rewrite_of_leaf(table, known_as == table.known.sent_as);
  }
  table.may_have_rows = true;
  table.pending_stale.reset();
}

// Starts the rewrite of a leaf whose rows are sent under its root, and returns whether to send
// them.
//
// A rewrite is sent as a truncation followed by every row, but the consumer can truncate only the
// whole root. That is right only if every leaf is being rewritten, and the sign of that is that the
// statement altered the root first. So the first leaf truncates the root, and each leaf that may
// have rows gets a pending `stale`. Its own rewrite cancels that, also one that finds it empty.
//
// A leaf that is rewritten alone would have its rows twice at the consumer. So they are sent only
// if the consumer has none of them yet, and otherwise the leaf is reported as stale.
bool SchemaChanges::start_rewrite_of_leaf(TrackedTable& leaf, bool consumer_has_rows) {
  TrackedTable& root = track(leaf.known.sent_as);
  const bool is_being_logged = get_rel_persistence(leaf.key) != RELPERSISTENCE_PERMANENT;
  if (!is_being_logged && std::exchange(root.is_altered, false)) {
    root.skips_rewrite = !records_.start_rewrite(root);
    tables_.for_each([&](TrackedTable& other) {
      if (other.known.sent_as != root.key || !OidIsValid(other.known.file)) return;
      if (other.may_have_rows) other.pending_stale = {Stale::Reason::kUnknown, true};
    });
    return !root.skips_rewrite;
  }
  if (leaf.pending_stale && leaf.pending_stale->root_was_truncated) return !root.skips_rewrite;
  if (!consumer_has_rows && records_.sends_rewrites_of(leaf.key)) return true;
  report(leaf, Stale::Reason::kUnknown, true);
  return false;
}

void SchemaChanges::send_pending_stale(TrackedTable& table) {
  if (!table.pending_stale) return;
  report(table, table.pending_stale->reason, false);
  table.pending_stale.reset();
}

}  // namespace wal2json
