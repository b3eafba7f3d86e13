#pragma once

// Turns a tuple into a record: finds its table's plan, selects its cells, describes the table if
// the consumer lacks that, and hands the cells to the format.
//
// It knows neither where tuples come from nor which format it feeds, so the same row gives the same
// bytes from any source. It needs no destructor: all of it goes with its memory context.

#include "plugin/server/server.h"

#include "plugin/plan/plan_cache.h"
#include "plugin/plan/selection.h"
#include "plugin/rows/described_tables.h"
#include "plugin/rows/error_details.h"
#include "plugin/rows/row_selector.h"
#include "plugin/rows/server_buffer.h"
#include "plugin/server/configuration.h"

namespace wal2json {

// Either tuple may be null. Both stay as they are until the row has been sent.
struct RowChange {
  Relation relation;
  Action action;
  HeapTuple old_tuple;
  HeapTuple new_tuple;
  Lsn position;
  uint32_t ordinal = 0;  // among the rows at that position
};

struct Truncation {
  std::span<const Relation> relations;
  bool cascade;
  bool restart_identity;
  Lsn position;

  // Truncated too, but sent only as those of their partitions that are in `relations`.
  std::span<const Oid> replaced_roots;

  // All that the WAL lists, of which `relations` are some or all, in the same order.
  std::span<const Relation> logged = relations;
};

class RowPipeline {
 public:
  // The sink's buffers report to `errors` too. `memory` is the current memory context.
  RowPipeline(const Options& options, Sink& sink, ErrorDetails& errors, MemoryContext memory,
              std::string_view hash_key = {}, TextRule text = TextRule());

  // All use of the pipeline and its emitter happens inside a step. What `work` allocates is freed
  // afterwards, and an error in it says where the trouble is.
  template <typename Work>
  void step(Work work) {
    errors_.start_step();
    if (configuration_.was_reloaded()) [[unlikely]] {
      follow_new_configuration();
    }
    ErrorContextCallback note{error_context_stack, ErrorDetails::add_context, &errors_};
    error_context_stack = &note;
    MemoryContext caller = MemoryContextSwitchTo(step_memory_);
    work();
    MemoryContextSwitchTo(caller);
    error_context_stack = note.previous;
    release_memory();
  }

  // These call `open_transaction` only once it is certain that a record is sent, so that a source
  // can put off a transaction's start until then. It returns the Transaction of the record.
  //
  // Whether a row's action is wanted is left to the caller. `on_incomplete` is called before a
  // change that the consumer cannot apply.
  template <typename OpenTransaction, typename OnIncomplete = void (*)()>
  void send(
      const Plan& plan, const RowChange& row, OpenTransaction open_transaction,
      OnIncomplete on_incomplete = [] {}) {
    Change change{
        .action = row.action, .ordinal = row.ordinal, .lsn = row.position, .layout = plan.layout};
    TupleDesc descriptor = RelationGetDescr(row.relation);
    errors_.change = &change;
    errors_.plan = &plan;
    errors_.descriptor = descriptor;
    errors_.tuple = row.new_tuple != nullptr ? row.new_tuple : row.old_tuple;
    const bool is_selected =
        selector_.select(plan, descriptor, row.old_tuple, row.new_tuple, change);
    if (selector_.take_incomplete()) on_incomplete();
    if (is_selected) emit(open_transaction(), plan, change);
    errors_.change = nullptr;
  }

  template <typename OpenTransaction>
  void send(const Truncation& truncation, OpenTransaction open_transaction) {
    const auto plans = plans_to_truncate(truncation);
    if (!plans.empty()) emit(open_transaction(), plans, truncation);
  }

  // What send() would let through of this table. It makes no plan, and needs no step.
  Selection selection_of(Relation relation) const;

  // An up-to-date plan. It is valid until the next call, or the next truncation.
  const Plan& current_plan(Oid table) {
    drop_outdated_plans();
    return plans_.plan_for(table);
  }

  void drop_outdated_plans() { plans_.drop_outdated(); }

  // Drops no plan first, so that several can be held at once. The result may be outdated, and is
  // valid until outdated plans are dropped.
  const Plan& lasting_plan(Oid table) { return plans_.plan_for(table); }
  const Plan& lasting_plan_with_state(Oid table) { return plans_.plan_with_state(table); }

  void describe_if_new(const Transaction& transaction, const Plan& plan, Lsn position) {
    if (relations_ != nullptr && described_.is_new(plan, plans_)) {
      relations_->relation(transaction, *plan.layout, position);
    }
  }

  // Sends the description even if the consumer has it.
  void describe(const Transaction& transaction, const Plan& plan, Lsn position) {
    described_.is_new(plan, plans_);
    relations_->relation(transaction, *plan.layout, position);
  }

  // The consumer drops what it knows of the table, so the next row describes it afresh.
  void send(const Transaction& transaction, const Gone& gone) {
    described_.forget(gone.table.oid);
    relations_->gone(transaction, gone);
  }

  const FormatTraits& traits() const { return traits_; }
  Emitter& emitter() const { return emitter_; }
  WriterEnvironment& writers() { return writers_; }
  OldestPartitions& oldest_partitions() { return oldest_partitions_; }
  NameGuard* name_guard() const { return plans_.tools().guard; }

  // From now on, every table is described afresh.
  void forget_descriptions() { described_.forget(); }

  // Goes up with each reload of the server's configuration, which outdates any text kept from
  // before.
  uint64_t configuration_number() const { return configuration_number_; }

 private:
  void emit(const Transaction& transaction, const Plan& plan, const Change& change) {
    describe_if_new(transaction, plan, change.lsn);
    emitter_.change(transaction, change);
  }

  void release_memory() {
    MemoryContextReset(step_memory_);
    format_scratch_.shrink_if_huge();
    value_scratch_.shrink_if_huge();
  }

  std::span<const Plan*> plans_to_truncate(const Truncation& truncation);
  void emit(const Transaction& transaction, std::span<const Plan*> plans,
            const Truncation& truncation);
  void follow_new_configuration();

  ErrorDetails& errors_;
  const FormatTraits traits_;
  ContextArena arena_;
  MemoryContext step_memory_;
  ServerBuffer format_scratch_;
  ServerBuffer value_scratch_;
  Emitter& emitter_;
  RelationEmitter* relations_;
  ConfigurationWatch configuration_;
  uint64_t configuration_number_ = 0;
  FixedSettings settings_;
  EnumLabels enum_labels_;
  WriterEnvironment writers_;
  OldestPartitions oldest_partitions_;
  PrintedTexts printed_texts_;
  Hasher* hasher_;
  PlanCache plans_;
  DescribedTables described_;
  RowSelector selector_;
};

}  // namespace wal2json
