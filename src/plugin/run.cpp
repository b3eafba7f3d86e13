#include "plugin/run.h"

#include "plugin/versions.h"
#include "plugin/wal_record.h"
#include "wal2json/format/format1.h"
#include "wal2json/format/format2.h"
#include "wal2json/format/format3.h"

extern "C" {
#include "replication/origin.h"
}

namespace wal2json {
namespace {

Action action_of(const ReorderBufferChange* logged) {
  switch (logged->action) {
    case REORDER_BUFFER_CHANGE_INSERT: return Action::kInsert;
    case REORDER_BUFFER_CHANGE_UPDATE: return Action::kUpdate;
    default: return Action::kDelete;
  }
}

Publications* make_publications(const Filters& filters, Arena& arena) {
  return filters.publications ? &arena.make<Publications>(*filters.publications, arena) : nullptr;
}

// Drops the partitions of a root that is there too, since the root's name stands for them.
std::span<Plan*> without_covered_partitions(std::span<Plan*> plans) {
  const auto tables = temporary_array<Oid>(plans.size());
  std::ranges::transform(plans, tables.begin(), &Plan::relation);
  std::ranges::sort(tables);
  return {plans.begin(), std::remove_if(plans.begin(), plans.end(), [&](const Plan* plan) {
            return plan->sent_as != plan->relation &&
                   std::ranges::binary_search(tables, plan->sent_as);
          })};
}

TruncatedTable truncated_table(const Plan* plan) {
  if (plan->sent_as == plan->relation) return {plan->own_name};
  return {plan->own_name, plan->sent_name};
}

}  // namespace

Run::Run(LogicalDecodingContext* context, const Options& options, MemoryContext memory)
    : context_(context),
      options_(options),
      arena_(memory),
      callback_memory_(AllocSetContextCreate(memory, "wal2json callback", ALLOCSET_DEFAULT_SIZES)),
      format_scratch_(makeStringInfo(), activity_),
      value_scratch_(makeStringInfo(), activity_),
      timestamp_(makeStringInfo(), activity_),
      outbox_(context, options, activity_),
      emitter_(make_emitter()),
      settings_(options.format_version >= 3),
      announcements_(memory),
      timeline_(context, memory),
      transactions_({context, options, outbox_, emitter_, announcements_, timeline_, timestamp_}),
      writers_{value_scratch_, settings_},
      plans_(memory, {options, emitter_, writers_, oldest_partitions_,
                      make_publications(options.filters, arena_)}),
      selector_(options),
      wal_file_(context->reader, memory) {}

Emitter& Run::make_emitter() {
  switch (options_.format_version) {
    case 1: return arena_.make<Format1>(options_, outbox_, format_scratch_);
    case 2: return arena_.make<Format2>(options_, outbox_, format_scratch_);
    default: return arena_.make<Format3>(options_, outbox_, format_scratch_);
  }
}

void Run::change(ReorderBufferTXN*, Relation relation, ReorderBufferChange* logged) {
  transactions_.count_change();
  timeline_.advance_to(logged->lsn);
  plans_.drop_outdated();
  Plan& plan = plans_.plan_for(relation);
  const Action action = action_of(logged);
  if (!plan.actions.contains(action)) return;

  Change change{.action = action, .lsn = logged->lsn, .layout = plan.layout};
  if (!selector_.select(plan, RelationGetDescr(relation), heap_tuple_of(logged->data.tp.oldtuple),
                        heap_tuple_of(logged->data.tp.newtuple), change)) {
    return;
  }
  const Transaction& transaction = open_record({logged->txn->xid, logged->origin_id});
  announce(plan, transaction, change.lsn);
  activity_.relation = relation;
  activity_.plan = &plan;
  activity_.change = &change;
  emitter_.change(transaction, change);
  activity_.change = nullptr;
}

void Run::truncate(ReorderBufferTXN*, int count, Relation* relations, ReorderBufferChange* logged) {
  transactions_.count_change();
  timeline_.advance_to(logged->lsn);
  plans_.drop_outdated();
  auto plans = temporary_array<Plan*>(static_cast<size_t>(count));
  size_t selected = 0;
  for (Relation relation : std::span(relations, plans.size())) {
    Plan& plan = plans_.plan_for(relation);
    if (plan.actions.contains(Action::kTruncate)) plans[selected++] = &plan;
  }
  plans = without_covered_partitions(plans.first(selected));
  if (plans.empty()) return;

  const Transaction& transaction = open_record({logged->txn->xid, logged->origin_id});
  for (Plan* plan : plans) announce(*plan, transaction, logged->lsn);
  const auto tables = temporary_array<TruncatedTable>(plans.size());
  std::ranges::transform(plans, tables.begin(), truncated_table);
  emitter_.truncate(transaction, {.lsn = logged->lsn,
                                  .tables = tables,
                                  .cascade = logged->data.truncate.cascade,
                                  .restart_identity = logged->data.truncate.restart_seqs});
}

void Run::message(ReorderBufferTXN* txn, XLogRecPtr lsn, bool transactional, const char* prefix,
                  Size size, const char* content) {
  if (transactional) transactions_.count_change();
  if (!options_.filters.selects_prefix(prefix)) return;
  const std::string_view bytes(content, size);
  emitter_.message(transactional ? &open_record({maker_of_message(txn)}) : nullptr,
                   {.lsn = lsn,
                    .transactional = transactional,
                    .prefix = prefix,
                    .content = bytes,
                    .text = bytes.substr(0, valid_text_length(bytes))});
}

bool Run::skips_record(RepOriginId origin) {
  const bool filtered = origin != InvalidRepOriginId &&
                        (options_.only_local || options_.filters.filtered_origins[origin]);
  if (is_commit(context_->reader)) [[unlikely]] {
    timeline_.note_commit();
    if (filtered && options_.stream_changes) transactions_.abort_if_streamed();
  }
  return filtered;
}

const Transaction& Run::open_record(Maker maker) {
  const Transaction& transaction = transactions_.open(maker);
  if (options_.split_size == 0) activity_.earlier_bytes = outbox_.open_message_size();
  return transaction;
}

void Run::announce(Plan& plan, const Transaction& transaction, Lsn lsn) {
  if (options_.format_version >= 3 && options_.include_relations && announcements_.claim(plan)) {
    static_cast<Format3&>(emitter_).relation(transaction, *plan.layout, lsn);
  }
}

void Run::release_memory() {
  MemoryContextReset(callback_memory_);
  format_scratch_.shrink_if_huge();
  value_scratch_.shrink_if_huge();
}

}  // namespace wal2json
