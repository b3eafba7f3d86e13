#include "plugin/decoding/run.h"

#include "plugin/server/hash_key.h"
#include "plugin/server/versions.h"
#include "plugin/server/wal_record.h"
#include "plugin/server/workarounds/streamed_transactions.h"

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

ChangeSource source_of(const ReorderBufferChange* logged) {
  return {logged->txn->xid, logged->origin_id};
}

}  // namespace

Run::Run(LogicalDecodingContext* context, const Options& options, MemoryContext memory)
    : context_(context),
      options_(options),
      after_snapshot_(options),
      messages_(context, options, errors_),
      pipeline_(options, messages_, errors_, memory, require_hash_key(options.filters),
                TextRule(options, context)),
      timeline_(context, memory),
      transactions_({context, options, messages_, pipeline_, timeline_}, errors_),
      wal_file_(context->reader, memory),
      transaction_memory_(
          AllocSetContextCreate(memory, "wal2json transaction", ALLOCSET_DEFAULT_SIZES)) {
  if (EarlyFilter::is_needed(options)) early_filter_.emplace(context, pipeline_, timeline_, memory);
  if (NameGuard* guard = pipeline_.name_guard()) {
    guard->report_positions_of(context->reader);
    rename_watch_.emplace(context, options.filters, *guard, timeline_);
  }
}

void Run::begin(ReorderBufferTXN* txn) {
  transactions_.begin(txn);
  if (!options_.follows_schema) return;
  if (timeline_.may_alter_tables(alters_no_table)) {
    schema_changes_of(txn).record_initial_states(timeline_);
  } else if (timeline_.may_cross_altered_tables_before(txn->final_lsn)) {
    schema_changes_of(txn);
  }
}

void Run::commit(ReorderBufferTXN* txn, XLogRecPtr lsn) {
  if (rename_watch_) rename_watch_->after_replay(txn);
  if (schema_changes_ != nullptr) [[unlikely]] {
    finish_with_catalog(txn);
  }
  transactions_.commit(txn, lsn);
  timeline_.note_end_of_replay();
}

// Sends the schema changes that are left at the commit. They carry the start of the commit record,
// since only a transaction's last message may carry its end position.
void Run::finish_with_catalog(const ReorderBufferTXN* txn) {
  messages_.at_position(txn->final_lsn, [&] {
    timeline_.at(txn->final_lsn, [&] { schema_changes_->before_commit(); });
  });
  schema_changes_ = nullptr;
  MemoryContextReset(transaction_memory_);
}

void Run::change(ReorderBufferTXN* txn, Relation relation, ReorderBufferChange* logged) {
  transactions_.count_change();
  // The rows of a COPY share a position. They count from 1, since 0 is for the truncation that
  // starts a rewrite.
  if (std::exchange(last_row_position_, logged->lsn) != logged->lsn) rows_at_position_ = 0;
  const RowChange row{relation,
                      action_of(logged),
                      heap_tuple_of(logged->data.tp.oldtuple),
                      heap_tuple_of(logged->data.tp.newtuple),
                      logged->lsn,
                      ++rows_at_position_};
  timeline_.at(logged->lsn, [&] { send_row(txn, row, source_of(logged)); });
}

inline void Run::send_row(ReorderBufferTXN* txn, const RowChange& row, ChangeSource source) {
  Oid table = RelationGetRelid(row.relation);
  if (schema_changes_ != nullptr) [[unlikely]] {
    table = schema_changes_->before_row(row.relation, row.action);
    if (!OidIsValid(table)) return;
  }
  const Plan& plan = pipeline_.current_plan(table);
  if (!plan.actions.contains(row.action) || after_snapshot_.saw(txn, table, plan.sent_as)) return;
  pipeline_.send(
      plan, row,
      [&]() -> auto& {
        const Transaction& transaction = open_transaction(source);
        transactions_.mark(table, plan.sent_as);
        return transaction;
      },
      [&] {
        if (options_.follows_schema) schema_changes_of(txn).before_incomplete_change(table);
      });
}

void Run::truncate(ReorderBufferTXN* txn, int count, Relation* relations,
                   ReorderBufferChange* logged) {
  transactions_.count_change();
  Truncation truncation{.relations = {relations, static_cast<size_t>(count)},
                        .cascade = logged->data.truncate.cascade,
                        .restart_identity = logged->data.truncate.restart_seqs,
                        .position = logged->lsn};
  timeline_.at(logged->lsn, [&] {
    if (options_.follows_schema) {
      schema_changes_of(txn).before_truncation(truncation.relations);
    }
    if (after_snapshot_.may_have_seen(txn)) after_snapshot_.narrow(txn, truncation, pipeline_);
    pipeline_.send(truncation, [&]() -> auto& { return open_transaction(source_of(logged)); });
    if (schema_changes_ != nullptr) schema_changes_->after_truncation(truncation.relations);
  });
}

void Run::message(ReorderBufferTXN* txn, XLogRecPtr lsn, bool transactional, const char* prefix,
                  Size size, const char* content) {
  lsn = context_->write_location = MessageOrder::true_position(lsn);
  if (transactional) transactions_.count_change();
  if (!options_.filters.selects_prefix(prefix)) return;
  if (refuse_as_own_message(options_, pipeline_.traits(), prefix)) return;
  if (transactional && schema_changes_ != nullptr) {
    timeline_.at(lsn, [&] { schema_changes_->before_message(); });
  }
  const std::string_view bytes(content, size);
  const Transaction* transaction =
      transactional ? &open_transaction({sender_of_message(txn)}) : nullptr;
  pipeline_.emitter().message(transaction, {.lsn = lsn,
                                            .transactional = transactional,
                                            .prefix = prefix,
                                            .content = bytes,
                                            .text = messages_.text_in(bytes)});
}

bool Run::skips_record(RepOriginId origin) {
  const bool filtered = origin != InvalidRepOriginId &&
                        (options_.only_local || options_.filters.filtered_origins[origin]);
  if (options_.stream_changes) message_order_.note_record(context_);
  if (is_commit(context_->reader)) [[unlikely]] {
    if (rename_watch_) rename_watch_->before_commit_is_noted();
    timeline_.note_commit();
    if (filtered && options_.stream_changes) abort_if_streamed(context_);
  }
  return filtered || (early_filter_ && early_filter_->drops_record());
}

SchemaChanges& Run::schema_changes_of(const ReorderBufferTXN* txn) {
  if (schema_changes_ == nullptr) {
    schema_changes_ = in_context(transaction_memory_, [&] {
      return &ContextArena(transaction_memory_)
                  .make<SchemaChanges>(
                      SchemaRecords::Parts{context_, pipeline_, transactions_, after_snapshot_,
                                           options_.filters.publications.has_value()},
                      options_, txn);
    });
  }
  return *schema_changes_;
}

const Transaction& Run::open_transaction(ChangeSource source) {
  const Transaction& transaction = transactions_.open(source);
  if (options_.split_size == 0) errors_.earlier_bytes = messages_.open_message_size();
  return transaction;
}

}  // namespace wal2json
