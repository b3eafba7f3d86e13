#include "command/sources/pgoutput/teller.h"

namespace wal2json::command::pgoutput {

Teller::Teller(Context& context)
    : setup_(context.setup),
      parser_(context.slot.parser),
      printer_(
          setup_,
          [this](std::string_view line) { parser_.read(line, Change::From::kStream, *take_); }),
      writes_marks_(needs_marks(context.slot.settings)) {}

void Teller::enter(const Transaction& transaction) {
  transaction_ = transaction;
}

void Teller::leave(Lsn end_lsn) {
  transaction_.end_lsn = end_lsn;
  if (std::exchange(is_begun_, false)) emitter_.commit(transaction_);
  transaction_ = kSnapshotTransaction;
  marked_.reset();
  stale_.clear();
}

const Transaction& Teller::open(Oid leaf, Oid sent_as) {
  parser_.mark(transaction_.xid, leaf, sent_as);
  if (transaction_.is_snapshot) return transaction_;
  if (!std::exchange(is_begun_, true)) emitter_.begin(transaction_);
  if (writes_marks_ && std::exchange(marked_, {{leaf, sent_as}}) != marked_) {
    const std::string text = fmt::format("{} {} {}", transaction_.xid, leaf, sent_as);
    emitter_.message(&transaction_,
                     {.transactional = true, .prefix = kMarkPrefix, .content = text, .text = text});
  }
  return transaction_;
}

uint64_t& Teller::description_of(const Outline& outline) {
  const std::string name = outline.root->label();
  names_[outline.root->oid].insert(name);
  return described_[name];
}

// The parser forgets these names. If another table now has one, it is merely described again.
void Teller::forget(const Facts& table) {
  described_.erase(table.label());
  for (const std::string& name : names_[table.oid]) described_.erase(name);
  names_.erase(table.oid);
  stale_.erase(table.oid);
  ++era_;
}

void Teller::describe(const Plan& plan, uint64_t& described, Lsn lsn) {
  if (std::exchange(described, plan.description) == plan.description) return;
  emitter_.relations()->relation(open(), *plan.layout, lsn);
}

void Teller::change(const Plan& plan, Shortcut& shortcut, const core::Change& change) {
  if (shortcut.era != era_) shortcut = {&description_of(plan.outline), era_};
  describe(plan, *shortcut.described, change.lsn);
  emitter_.change(open(plan.outline.table->oid, plan.outline.root->oid), change);
}

void Teller::truncate(std::span<const std::unique_ptr<const Plan>> plans,
                      const Truncate& truncate) {
  for (const auto& plan : plans) describe(*plan, description_of(plan->outline), truncate.lsn);
  emitter_.truncate(open(), truncate);
}

bool Teller::is_own_prefix(std::string_view prefix) const {
  return (writes_marks_ && prefix == kMarkPrefix) ||
         (setup_.traits.has_schema_messages && prefix == SchemaMessages::kPrefix);
}

void Teller::message(const LogicalMessage& message) {
  if (!setup_.options.filters.selects_prefix(message.prefix)) return;
  if (is_own_prefix(message.prefix)) {
    return warn(
        fmt::format("leaving out a logical message with the prefix {}", in_quotes(message.prefix)),
        "Give the application's messages another prefix.");
  }
  emitter_.message(message.is_transactional ? &open() : nullptr,
                   {.lsn = message.lsn,
                    .transactional = message.is_transactional,
                    .prefix = message.prefix,
                    .content = message.content,
                    .text = message.content.substr(0, content_.valid_length(message.content))});
}

void Teller::tell(const News& news, Lsn lsn) {
  if (!setup_.traits.follows_schema) return;
  const bool has_messages = setup_.traits.has_schema_messages;
  for (const auto& [table, reason] : news.departures) {
    const Gone gone{lsn, {{table->schema, table->name}, table->oid}, reason};
    has_messages ? messages_.gone(open(), gone) : emitter_.relations()->gone(open(), gone);
    forget(*table);
  }
  for (const Outline& outline : news.alterations) {
    if (has_messages) {
      messages_.name(open(), outline.named(), lsn);
    } else {
      describe(*printer_.plan(outline, Plan::Tuples::kSent), description_of(outline) = 0, lsn);
    }
  }
  for (const auto& [reason, table, partition] : news.stale) {
    stale(*printer_.plan(table, Plan::Tuples::kSent), reason, partition ? &*partition : nullptr,
          lsn);
  }
}

// The copy that follows will show the whole transaction, so one record for a table is enough.
void Teller::stale(const Plan& plan, Stale::Reason reason, const Outline* partition, Lsn lsn) {
  const Oid table = plan.outline.root->oid;
  if (!setup_.traits.follows_schema || stale_.contains(table)) return;
  if (partition == nullptr && !transaction_.is_snapshot) stale_.insert(table);
  Stale record{.lsn = lsn, .table = plan.outline.named(), .reason = reason};
  if (partition != nullptr) {
    record.partition = partition->named_part();
    record.bound = partition->bound;
    if (setup_.takes_snapshots && setup_.traits.marks_snapshots)
      record.condition = partition->condition;
  }
  if (setup_.traits.has_schema_messages) return messages_.stale(open(), record);
  describe(plan, description_of(plan.outline), lsn);
  emitter_.relations()->stale(open(), record);
}

}  // namespace wal2json::command::pgoutput
