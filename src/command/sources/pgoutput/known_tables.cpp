#include "command/sources/pgoutput/known_tables.h"

#include "command/sources/common/option_changes.h"
#include "command/sources/pgoutput/bounds.h"

namespace wal2json::command::pgoutput {
namespace {

FactsPtr shared(Facts facts) {
  return std::make_shared<const Facts>(std::move(facts));
}

// The checkpoint lies with the destination, which must not get what is withheld.
std::string stored_form(const Catalog& catalog, Facts table) {
  if (!may_show_bound(catalog, table)) table.bound.reset();
  for (ColumnFacts& column : table.columns) {
    if (column.treatment == Treatment::kSend && table.sent_as != 0) continue;
    column.default_expression.reset();
    column.missing.reset();
  }
  const std::set<Oid> shown = table.types_of(Treatment::kSend);
  const std::set<Oid> hashed = table.types_of(Treatment::kHash);
  std::erase_if(table.types, [&](const TypeFacts& type) {
    return !shown.contains(type.oid) && !hashed.contains(type.oid);
  });
  for (TypeFacts& type : table.types) {
    if (shown.contains(type.oid)) continue;
    for (TypeFacts::Label& label : type.labels) label.name.clear();
  }
  return table.json();
}

bool is_treated_alike(const Facts& one, const Facts& other) {
  return std::ranges::equal(one.columns, other.columns, {}, &ColumnFacts::treatment,
                            &ColumnFacts::treatment);
}

}  // namespace

KnownTables::KnownTables(const Setup& setup, Policy& policy, Checkpoint& checkpoint)
    : setup_(setup), policy_(policy), checkpoint_(checkpoint) {
  for (const auto& [oid, json] : checkpoint.catalog) {
    catalog_.put(Facts::parse(json));
    policy.remember(*catalog_.find(oid));
  }
}

void KnownTables::start_with(const Catalog& tables, const std::set<Oid>& left_out) {
  Changes changes;
  for (const auto& [oid, table] : tables.tables()) {
    const bool is_known =
        !left_out.contains(oid) &&
        std::ranges::none_of(table->lineage, [&](Oid member) { return left_out.contains(member); });
    if (is_known) catalog_.put(oid, changes[oid] = table);
  }
  note(changes);
}

// A table whose rows go elsewhere from now on is forgotten, and comes back as a new one. So is all
// else that went where it did.
void KnownTables::adopt_options(TableNews& news) {
  Changes changes;
  std::set<Oid> abandoned;
  for (const auto& [oid, table] : catalog_.tables()) policy_.pin_names(catalog_, *table);
  for (const auto& [oid, table] : catalog_.tables()) {
    Facts today = *table;
    policy_.judge(catalog_, today);
    if (table->sent_as == 0) continue;
    if (today.sent_as != table->sent_as) abandoned.insert(table->sent_as);
    if (is_treated_alike(today, *table)) continue;
    news.outdated.try_emplace(table->sent_as, kSentDifferently);
    changes[oid] = shared(std::move(today));
  }
  for (const Oid table : abandoned) unselect(table, changes);
  for (const auto& [oid, table] : changes) catalog_.put(oid, table);
  note(changes);
}

std::optional<News> KnownTables::adopt(const Reading& look, const Doubts& doubts) {
  const auto is_seen = [&](uint32_t xid) { return look.snapshot.saw(xid); };
  is_settled_ = std::ranges::all_of(fitted_xids_, is_seen);
  if (!is_settled_) return std::nullopt;
  fitted_xids_.clear();
  const Difference difference = difference_from(*look.catalog, doubts);
  is_settled_ = difference.is_whole;
  has_doubted_ |= doubts.has_value();
  News news = apply(difference, catalog_);
  note(difference.changes);
  return news;
}

News KnownTables::adopt(Fit fit, uint32_t xid, const Catalog* later) {
  Difference difference;
  if (fit.is_doubtful) difference.doubtful.insert(fit.tables.back().oid);
  Changes& changes = difference.changes;
  for (Facts& table : fit.tables) {
    const Oid oid = table.oid;
    changes[oid] = shared(std::move(table));
  }
  for (const auto& [oid, table] : Changes(changes)) free_name(*table, later, changes);
  fitted_xids_.insert(xid);
  is_settled_ = false;
  News news = apply(difference, catalog_);
  note(changes);
  return news;
}

News KnownTables::preview(const Catalog& look, const Doubts& doubts) const {
  Catalog copy = catalog_;
  return apply(difference_from(look, doubts), copy);
}

// A row may have brought a pin since the look was judged.
KnownTables::Difference KnownTables::difference_from(const Catalog& look,
                                                     const Doubts& doubts) const {
  Difference difference{.doubtful = doubts.value_or(std::set<Oid>())};
  for (const auto& [oid, table] : catalog_.tables()) {
    if (look.find(oid) == nullptr) difference.changes[oid] = nullptr;
  }
  for (const auto& [oid, seen] : look.tables()) {
    const Facts* known = catalog_.find(oid);
    if (known == seen.get() && (!doubts || (seen->changes.empty() && seen->lifts.empty())))
      continue;
    Facts table = *seen;
    policy_.judge(look, table);
    if (known != nullptr) compare_counters(*known, table, doubts.has_value(), difference);
    difference.changes[oid] = table == *seen ? seen : shared(std::move(table));
  }
  return difference;
}

// A table that is updated all the time would never be copied to its end, so news of that waits for
// the copy. Once a run has doubted the counters, it leaves them to the next run.
void KnownTables::compare_counters(const Facts& known, Facts& seen, bool doubts,
                                   Difference& difference) const {
  const bool may_have_changed =
      !known.changes.empty() && !seen.changes.empty() && (known.changes != seen.changes || doubts);
  const bool may_have_been_lifted = known.sent_as != 0 &&
                                    known.published.yields != Published::Yields::kToNothing &&
                                    (known.lifts != seen.lifts || (doubts && !seen.lifts.empty()));
  if (!may_have_changed && !may_have_been_lifted) return;
  const auto tracked = checkpoint_.tables.find(known.sent_as);
  const bool has_state = setup_.takes_snapshots && tracked != checkpoint_.tables.end();
  const TableState state = has_state ? tracked->second.state : TableState{.phase = Phase::kLive};
  const bool is_under_way =
      state.phase == Phase::kCopying || state.progress.scope != CopyProgress::Scope::kNone;
  if (!doubts && (has_doubted_ || is_under_way)) {
    seen.changes = known.changes;
    seen.lifts = known.lifts;
    difference.is_whole &= has_doubted_;
  } else if (state.phase == Phase::kLive || is_under_way) {
    difference.doubtful.insert(seen.oid);
  }
}

News KnownTables::apply(const Difference& difference, Catalog& catalog) const {
  const Changes& changes = difference.changes;
  std::map<Oid, Side> before;
  for (const auto& [oid, table] : changes) {
    const Facts* known = catalog.find(oid);
    if (known == nullptr || table == nullptr || *known != *table)
      before.try_emplace(oid, catalog, oid, setup_.traits);
  }
  for (const auto& [oid, table] : changes) catalog.put(oid, table);
  const auto was_known = [&](Oid table) {
    const auto found = before.find(table);
    return found == before.end() || found->second.sent_as() == table;
  };
  NewsWriter writer(catalog, setup_.traits);
  for (const auto& [oid, side] : before) writer.compare(side, oid, was_known);
  for (const Oid table : difference.doubtful) writer.add_stale(table, Stale::Reason::kUnknown);
  return writer.take();
}

void KnownTables::note(const Changes& changes) {
  for (const auto& [oid, table] : changes) {
    unstored_.insert(oid);
    changed_.insert(oid);
    if (table == nullptr) continue;
    changed_.insert(table->published.as);
    if (table->is_partitioned)
      changed_.insert(catalog_.leaves(oid).begin(), catalog_.leaves(oid).end());
  }
}

// The table that had the name has been renamed or dropped. If its next name is taken too, it
// leaves, and comes back with the look that shows it.
void KnownTables::free_name(const Facts& claimant, const Catalog* later, Changes& changes) const {
  const auto holder_of = [&](const Facts& named) -> const Facts* {
    for (const auto& [oid, known] : catalog_.tables()) {
      const Facts* table = changes.contains(oid) ? changes[oid].get() : known.get();
      if (oid != named.oid && table != nullptr && table->has_own_name() &&
          table->name == named.name && table->schema == named.schema) {
        return table;
      }
    }
    return nullptr;
  };
  const Facts* known = catalog_.find(claimant.oid);
  const bool had_it =
      known != nullptr && known->has_own_name() && known->label() == claimant.label();
  const Facts* other = claimant.has_own_name() && !had_it ? holder_of(claimant) : nullptr;
  if (other == nullptr) return;
  const Oid oid = other->oid;
  const Facts* next = later != nullptr ? later->find(oid) : nullptr;
  if (next != nullptr && next->has_own_name() && next->label() != claimant.label() &&
      holder_of(*next) == nullptr) {
    Facts renamed = *other;
    std::tie(renamed.schema, renamed.name, renamed.stamp) = std::tuple(next->schema, next->name, 0);
    changes[oid] = shared(std::move(renamed));
    return;
  }
  unselect(oid, changes);
  if (later != nullptr && next == nullptr && catalog_.leaves(oid).empty()) changes[oid] = nullptr;
}

void KnownTables::unselect(Oid table, Changes& changes) const {
  for (const auto& [oid, known] : catalog_.tables()) {
    if (known->sent_as != table) continue;
    Facts unselected = *known;
    unselected.sent_as = 0;
    unselected.stamp = 0;
    changes[oid] = shared(std::move(unselected));
  }
}

void KnownTables::store() {
  if (unstored_.empty()) return;
  std::set<Oid> wanted;
  for (const auto& [oid, table] : catalog_.tables()) {
    if (table->sent_as == 0) continue;
    wanted.insert(oid);
    wanted.insert(table->lineage.begin(), table->lineage.end());
  }
  std::erase_if(checkpoint_.catalog,
                [&](const auto& entry) { return !wanted.contains(entry.first); });
  for (const Oid oid : wanted) {
    const Facts* table = catalog_.find(oid);
    if (table != nullptr && (unstored_.contains(oid) || !checkpoint_.catalog.contains(oid)))
      checkpoint_.catalog[oid] = stored_form(catalog_, *table);
  }
  unstored_.clear();
}

uint64_t basis_of(const Facts& table) {
  std::string text = fmt::format("{} {} ", table.stamp, table.sent_as);
  for (const ColumnFacts& column : table.columns) text += static_cast<char>(column.treatment);
  return digest(text);
}

}  // namespace wal2json::command::pgoutput
