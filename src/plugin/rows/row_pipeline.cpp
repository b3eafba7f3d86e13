#include "plugin/rows/row_pipeline.h"

namespace wal2json {
namespace {

Publications* make_publications(const Filters& filters, Arena& arena) {
  return filters.publications ? &arena.make<Publications>(*filters.publications, arena) : nullptr;
}

// Drops the partitions of a root that is there too, since the root's name stands for them.
std::span<const Plan*> without_covered_partitions(std::span<const Plan*> plans) {
  const auto tables = temporary_array<Oid>(plans.size());
  std::ranges::transform(plans, tables.begin(), &Plan::relation);
  std::ranges::sort(tables);
  return {plans.begin(), std::remove_if(plans.begin(), plans.end(), [&](const Plan* plan) {
            return plan->sent_as != plan->relation &&
                   std::ranges::binary_search(tables, plan->sent_as);
          })};
}

TruncatedTable truncated_table(const Plan* plan, uint32_t ordinal) {
  if (plan->sent_as == plan->relation) return {plan->own_name, std::nullopt, ordinal};
  return {plan->own_name, plan->sent_name, ordinal};
}

}  // namespace

RowPipeline::RowPipeline(const Options& options, Sink& sink, ErrorDetails& errors,
                         MemoryContext memory, std::string_view hash_key, TextRule text)
    : errors_(errors),
      traits_(traits_of(options)),
      arena_(memory),
      step_memory_(AllocSetContextCreate(memory, "wal2json step", ALLOCSET_DEFAULT_SIZES)),
      format_scratch_(makeStringInfo(), errors, text),
      value_scratch_(makeStringInfo(), errors, text),
      emitter_(make_emitter(options, sink, format_scratch_, arena_)),
      relations_(emitter_.relations()),
      settings_(traits_.fixes_settings),
      writers_{value_scratch_, settings_, enum_labels_,
               traits_.fixes_settings ? Currency::of_database() : Currency()},
      oldest_partitions_(memory),
      printed_texts_(memory),
      hasher_(options.filters.hashed_columns.empty()
                  ? nullptr
                  : &arena_.make<Hasher>(hash_key, writers_, arena_)),
      plans_(memory, {options, traits_, emitter_, writers_, oldest_partitions_, printed_texts_,
                      make_publications(options.filters, arena_),
                      NameGuard::is_needed(options.filters)
                          ? &arena_.make<NameGuard>(options, hasher_, memory)
                          : nullptr,
                      hasher_}),
      described_(memory),
      selector_(options, traits_) {
  errors.can_omit_values = traits_.omits_values;
}

Selection RowPipeline::selection_of(Relation relation) const {
  Dependencies unwatched;
  return select_table(relation, plans_.tools(), unwatched);
}

std::span<const Plan*> RowPipeline::plans_to_truncate(const Truncation& truncation) {
  plans_.drop_outdated();
  const auto plans = temporary_array<const Plan*>(truncation.relations.size());
  size_t count = 0;
  for (Relation relation : truncation.relations) {
    const Plan& plan = plans_.plan_for(RelationGetRelid(relation));
    if (plan.actions.contains(Action::kTruncate) ||
        std::ranges::count(truncation.replaced_roots, plan.sent_as) > 0) {
      plans[count++] = &plan;
    }
  }
  return without_covered_partitions(plans.first(count));
}

void RowPipeline::emit(const Transaction& transaction, std::span<const Plan*> plans,
                       const Truncation& truncation) {
  for (const Plan* plan : plans) describe_if_new(transaction, *plan, truncation.position);
  const auto tables = temporary_array<TruncatedTable>(plans.size());
  uint32_t ordinal = 0;
  std::ranges::transform(plans, tables.begin(), [&](const Plan* plan) {
    while (RelationGetRelid(truncation.logged[ordinal]) != plan->relation) ++ordinal;
    return truncated_table(plan, ordinal);
  });
  emitter_.truncate(transaction, {.lsn = truncation.position,
                                  .tables = tables,
                                  .cascade = truncation.cascade,
                                  .restart_identity = truncation.restart_identity});
}

// A plan's names, and its choice of writers, follow the settings that it was built under.
void RowPipeline::follow_new_configuration() {
  ++configuration_number_;
  plans_.mark_all_outdated();
}

}  // namespace wal2json
