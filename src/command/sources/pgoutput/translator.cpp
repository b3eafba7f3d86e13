#include "command/sources/pgoutput/translator.h"

#include <cstring>
#include <ranges>

namespace wal2json::command::pgoutput {
namespace {

// pgoutput lists only partitions, so a parent is taken to be truncated when all of those are. It
// comes before them, and stands for those that are sent under its name.
std::vector<Oid> with_emptied_parents(const Catalog& catalog, const std::vector<Oid>& truncated) {
  const std::set<Oid> all(truncated.begin(), truncated.end());
  const auto is_truncated = [&](Oid leaf) {
    return all.contains(catalog.find(leaf)->published.as);
  };
  std::map<Oid, bool> is_emptied;
  std::vector<Oid> tables;
  for (const Oid oid : truncated) {
    const Facts& table = *catalog.find(oid);
    const std::vector<const Facts*> ancestry = catalog.ancestry(table);
    for (const Facts* parent : ancestry | std::views::drop(1) | std::views::reverse) {
      if (!parent->has_own_name() || is_emptied.contains(parent->oid)) continue;
      is_emptied[parent->oid] = std::ranges::all_of(catalog.leaves(parent->oid), is_truncated);
      if (is_emptied[parent->oid]) tables.push_back(parent->oid);
    }
    if (table.has_own_name() || !is_emptied[table.sent_as]) tables.push_back(oid);
  }
  return tables;
}

}  // namespace

Translator::Translator(Context& context)
    : context_(context),
      options_(context.setup.options),
      teller_(context),
      details_(context.setup, context.watch.sql()),
      waits_for_commit_(options_.format_version < 3 && options_.include_lsn) {}

void Translator::take(std::string_view bytes, Lsn lsn, const TakeChange& take) {
  teller_.hand_to(take);
  if (waits_for_commit_ && !is_outside_transactions(bytes)) {
    if (!is_commit(bytes))
      return held_.add(std::string(reinterpret_cast<const char*>(&lsn), sizeof lsn).append(bytes));
    end_lsn_ = lsn;
    held_.drain([this](std::string_view held) {
      std::memcpy(&lsn_, held.data(), sizeof lsn_);
      translate(held.substr(sizeof lsn_));
    });
  }
  lsn_ = lsn;
  translate(bytes);
}

void Translator::tell(const News& news, const TakeChange& take) {
  teller_.hand_to(take);
  teller_.tell(news, 0);
  forget_outdated_plans();
}

void Translator::translate(std::string_view bytes) {
  Message message = parse_message(bytes, *old_row_, *new_row_);
  if (context_.setup.transcoder != nullptr) convert(message);
  std::visit([this](auto& each) { handle(each); }, message);
}

// A logical message may hold any bytes, so it is converted only if it is all text.
void Translator::convert(Message& message) {
  converted_.clear();
  const auto in_utf8 = [&](std::string_view text) -> std::string_view {
    return is_ascii(text) ? text
                          : converted_.emplace_back(context_.setup.transcoder->to_utf8(text));
  };
  if (auto* relation = std::get_if<Relation>(&message)) {
    relation->schema = in_utf8(relation->schema);
    relation->name = in_utf8(relation->name);
    for (Relation::Column& column : relation->columns) column.name = in_utf8(column.name);
  } else if (auto* origin = std::get_if<Origin>(&message)) {
    origin->name = in_utf8(origin->name);
  } else if (auto* logical = std::get_if<LogicalMessage>(&message)) {
    logical->prefix = in_utf8(logical->prefix);
    const std::string_view text =
        up_to_nul(logical->content) == logical->content ? in_utf8(logical->content) : "";
    if (!text.empty() && text.find("\xEF\xBF\xBD") == std::string_view::npos)
      logical->content = text;
  } else if (std::holds_alternative<RowChange>(message)) {
    for (Tuple* row : {old_row_.get(), new_row_.get()}) {
      for (size_t place = 0; place < row->size(); ++place)
        row->replace(place, in_utf8(row->text(place)));
    }
  }
}

void Translator::handle(const Begin& begin) {
  is_filtered_ = false;
  teller_.enter({.xid = begin.xid,
                 .commit_lsn = begin.commit_lsn,
                 .end_lsn = end_lsn_,
                 .timestamp = details_.timestamp(begin.time)});
}

void Translator::handle(const Commit& commit) {
  teller_.leave(commit.end_lsn);
  context_.known.store();
}

void Translator::handle(const Origin& origin) {
  const uint16_t number = teller_.transaction().origin = details_.number_of(origin);
  is_filtered_ = options_.only_local || options_.filters.filtered_origins[number];
}

void Translator::handle(Relation& relation) {
  const Oid table = last_described_ = relation.oid;
  Entry& entry = entries_[table];
  entry = {.relation = std::move(relation), .has_warned = entry.has_warned};
}

void Translator::handle(const LogicalMessage& message) {
  if (!is_filtered_ || !message.is_transactional) teller_.message(message);
}

void Translator::handle(const RowChange& row) {
  if (std::exchange(last_row_lsn_, lsn_) != lsn_) rows_at_lsn_ = 0;
  ++rows_at_lsn_;
  const Oid described = std::exchange(last_described_, 0);
  if (described != 0 && described != row.table) check_partition(described, row.table);
  if (is_filtered_ || !options_.filters.actions.contains(row.action)) return;
  Entry& entry = ready_entry(row.table);
  if (entry.plan == nullptr) return;
  for (const Tuple* tuple : {old_row_.get(), new_row_.get()}) {
    if (tuple->exists() && tuple->size() != entry.plan->width)
      throw protocol_error("has a row that does not fit its table");
  }
  if (new_row_->exists() && !entry.plan->allows(*new_row_)) [[unlikely]] {
    take_surprise(entry);
    if (entry.plan == nullptr) return;
  }

  const Plan& plan = *entry.plan;
  Printer& printer = teller_.printer();
  core::Change change{
      .action = row.action, .ordinal = rows_at_lsn_, .lsn = lsn_, .layout = plan.layout};
  if (options_.fill_unchanged_toast) new_row_->fill_from(*old_row_);
  if (row.action != Action::kInsert)
    printer.picker().pick_identity(plan, *old_row_, *new_row_, change);
  const bool is_unidentified = row.action != Action::kInsert && change.identity == Identity::kNone;
  const bool is_sent = (!is_unidentified || admits_without_identity(entry, row.action)) &&
                       printer.pick_cells(plan, *old_row_, *new_row_, change);
  if (is_unidentified || (row.action == Action::kInsert && !change.unchanged.empty())) {
    const Outline& outline = plan.outline;
    teller_.stale(plan, Stale::Reason::kUnknown, outline.is_partition() ? &outline : nullptr, lsn_);
  }
  if (is_sent) teller_.change(plan, entry.shortcut, change);
}

// A partition that is sent as its root has no name of its own to be truncated under.
void Translator::handle(const Truncation& truncation) {
  last_described_ = 0;
  if (is_filtered_) return;
  for (const Oid table : truncation.tables) ready_entry(table);
  std::vector<Oid> sent;
  std::ranges::copy_if(truncation.tables, std::back_inserter(sent),
                       [&](Oid table) { return ready_entry(table).plan != nullptr; });
  const Catalog& known = context_.known.catalog();
  std::vector<std::unique_ptr<const Plan>> plans;
  std::vector<TruncatedTable> tables;
  for (const Oid table : with_emptied_parents(known, sent)) {
    const Outline& outline =
        plans
            .emplace_back(teller_.printer().plan({known, known.share(table), context_.setup.traits},
                                                 Plan::Tuples::kSent))
            ->outline;
    tables.push_back({outline.named_part().name,
                      outline.is_partition() ? std::optional(outline.named().name) : std::nullopt,
                      static_cast<uint32_t>(tables.size())});
  }
  if (!plans.empty() && options_.include_truncate &&
      options_.filters.actions.contains(Action::kTruncate)) {
    teller_.truncate(plans, {lsn_, tables, truncation.cascade, truncation.restart_identity});
  }
  for (const auto& plan : plans) {
    if (plan->outline.is_partition())
      teller_.stale(*plan, Stale::Reason::kTruncated, &plan->outline, lsn_);
  }
}

Translator::Entry& Translator::ready_entry(Oid table) {
  if (last_entry_ == nullptr || last_entry_->relation.oid != table) {
    const auto found = entries_.find(table);
    if (found == entries_.end()) throw protocol_error("is about a table that it has not described");
    last_entry_ = &found->second;
  }
  Entry& entry = *last_entry_;
  if (entry.is_ready) [[likely]] {
    return entry;
  }
  const Facts* known = context_.known.catalog().find(table);
  if (known != nullptr && matches(entry.relation, *known) &&
      context_.watch.confirms(*known, teller_.transaction().xid)) {
    make_plan(entry);
  } else {
    refit(entry, nullptr);
  }
  return entry;
}

void Translator::refit(Entry& entry, const Surprise* surprise) {
  const uint32_t xid = teller_.transaction().xid;
  const Facts* known = context_.known.catalog().find(entry.relation.oid);
  const bool is_later_needed = known == nullptr || known->sent_as == 0 || surprise != nullptr ||
                               !matches(entry.relation, *known) || withholds_by_name(options_);
  const std::shared_ptr<const Catalog> later = context_.watch.after(xid, is_later_needed);
  Fit fit = fit_to(entry.relation,
                   {context_.setup, context_.policy, context_.watch.reader(),
                    context_.known.catalog(), later.get()},
                   surprise);
  const bool is_sent = !fit.tables.empty();
  if (is_sent) teller_.tell(context_.known.adopt(std::move(fit), xid, later.get()), lsn_);
  forget_outdated_plans();
  entry.plan.reset();
  entry.is_ready = true;
  if (is_sent) make_plan(entry);
}

void Translator::make_plan(Entry& entry) {
  const Catalog& known = context_.known.catalog();
  const FactsPtr& table = known.share(entry.relation.oid);
  const Facts* root = known.find(table->sent_as);
  entry.is_ready = true;
  entry.plan.reset();
  if (root == nullptr || !root->has_own_name() || table->published.as != table->oid) return;
  entry.plan = teller_.printer().plan(Outline(known, table, context_.setup.traits),
                                      Plan::Tuples::kPublished);
  entry.shortcut = {};
}

// A table that has been dropped has no further rows, unless it was found so ahead of the stream.
void Translator::forget_outdated_plans() {
  const bool is_between_transactions = teller_.transaction().is_snapshot;
  for (const Oid table : context_.known.take_changed()) {
    const auto found = entries_.find(table);
    if (found == entries_.end()) continue;
    found->second.is_ready = found->second.is_surprising = false;
    if (!is_between_transactions || context_.known.catalog().find(table) != nullptr) continue;
    entries_.erase(found);
    last_entry_ = nullptr;
  }
}

// Before a row that comes with an ancestor's OID, pgoutput describes the partition too. One that is
// not known as such may be gone again before any look shows it.
void Translator::check_partition(Oid partition, Oid holder) {
  const Catalog& known = context_.known.catalog();
  const Facts* table = known.find(partition);
  if (table != nullptr && table->published.as == holder &&
      context_.watch.confirms(*table, teller_.transaction().xid)) {
    return;
  }
  NewsWriter writer(known, context_.setup.traits);
  for (const Oid each : {holder, partition}) writer.add_stale(each, Stale::Reason::kUnknown);
  teller_.tell(writer.take(), lsn_);
}

// A type can gain a label or a field with no sign of it in the stream.
void Translator::take_surprise(Entry& entry) {
  Surprise surprise;
  entry.plan->allows(*new_row_, &surprise.null_columns);
  if (!entry.is_surprising || !surprise.null_columns.empty()) refit(entry, &surprise);
  entry.is_surprising = entry.plan != nullptr && !entry.plan->allows(*new_row_);
  if (entry.is_surprising) teller_.stale(*entry.plan, Stale::Reason::kValues, nullptr, lsn_);
}

bool Translator::admits_without_identity(Entry& entry, Action action) const {
  if (options_.missing_identity == MissingIdentity::kEmit) return true;
  const std::string message = fmt::format("no tuple identifier for {} in table {}",
                                          action == Action::kUpdate ? "UPDATE" : "DELETE",
                                          mended(entry.plan->outline.table->label()));
  if (options_.missing_identity == MissingIdentity::kError) {
    throw Error(Error::kPermanent, message,
                "To get past it, set missing-identity to warn or emit.");
  }
  if (!std::exchange(entry.has_warned, true)) warn(message);
  return false;
}

}  // namespace wal2json::command::pgoutput
