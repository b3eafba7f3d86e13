#include "plugin/decoding/after_snapshot.h"

#include "plugin/server/catalog.h"
#include "plugin/server/wal_history.h"

namespace wal2json {

AfterSnapshot::AfterSnapshot(const Options& options)
    : snapshots_(options.snapshots), horizon_(snapshots_.horizon()) {
  if (!snapshots_.tokens().empty()) check_tokens();
}

void AfterSnapshot::check_tokens() {
  standby_timeline_.reset();
  if (RecoveryInProgress()) standby_timeline_ = current_moment().timeline;
  if (const auto foreign = first_foreign_token(snapshots_)) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("token %zu of parameter \"after-snapshot\" %s", foreign->number, foreign->problem),
        errhint("%s", kForeignTokenHint));
  }
}

bool AfterSnapshot::answer_for(const ReorderBufferTXN* txn, Oid table, Oid sent_as) {
  Answer& answer = recent_[table % recent_.size()];
  if (answer.commit_lsn != txn->final_lsn || answer.table != table || answer.sent_as != sent_as) {
    answer = {txn->final_lsn, table, sent_as, look_up(txn, table, sent_as)};
  }
  return answer.saw;
}

bool AfterSnapshot::look_up(const ReorderBufferTXN* txn, Oid table, Oid sent_as) {
  // A standby can be promoted during a run, short of a token that its primary gave.
  if (standby_timeline_ && *standby_timeline_ != current_moment().timeline) check_tokens();

  const auto snapshot_saw = [&](Oid each) {
    return saw_as(txn, each, CopiedAs::kItself) || saw_as(txn, each, CopiedAs::kPartition);
  };
  if (snapshot_saw(table)) return true;
  if (sent_as == table) return false;
  if (snapshot_saw(sent_as)) return true;
  if (!snapshots_.has_branch()) return false;
  const auto ancestry = read_ancestry(table);
  return std::any_of(ancestry.begin(), std::ranges::find(ancestry, sent_as), snapshot_saw);
}

void AfterSnapshot::narrow(const ReorderBufferTXN* txn, Truncation& truncation,
                           RowPipeline& pipeline) {
  OidSet seen(CurrentMemoryContext);
  for (Relation relation : truncation.relations) {
    const Plan& plan = pipeline.current_plan(RelationGetRelid(relation));
    if (plan.actions.empty() || !saw(txn, plan.relation, plan.sent_as)) continue;
    for (const Oid table : read_ancestry(plan.relation)) seen.find_or_add(table);
  }

  const auto kept = temporary_array<Relation>(truncation.relations.size());
  const auto replaced = temporary_array<Oid>(truncation.relations.size());
  size_t kept_count = 0;
  size_t replaced_count = 0;
  for (Relation relation : truncation.relations) {
    const Oid table = RelationGetRelid(relation);
    if (seen.find(table) == nullptr) {
      kept[kept_count++] = relation;
    } else if (is_partitioned(relation) &&
               pipeline.current_plan(table).actions.contains(Action::kTruncate)) {
      replaced[replaced_count++] = table;
    }
  }
  truncation.relations = kept.first(kept_count);
  truncation.replaced_roots = replaced.first(replaced_count);
}

}  // namespace wal2json
