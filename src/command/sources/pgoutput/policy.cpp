#include "command/sources/pgoutput/policy.h"

#include <ranges>

#include "command/model/plugin_options.h"

namespace wal2json::command::pgoutput {
namespace {

// As the option withheld-names has it.
std::string spelled_for_pin(std::string_view name) {
  std::string text;
  for (const char byte : name) {
    const bool is_plain =
        is_digit(byte) || byte == '_' || (to_lower(byte) >= 'a' && to_lower(byte) <= 'z');
    text += is_plain ? std::string(1, byte) : "\\x" + to_hex({&byte, 1});
  }
  return text;
}

}  // namespace

Policy::Policy(const Options& options, Pins& pins, std::string hash_key_fingerprint)
    : options_(options),
      filters_(options.filters),
      stored_(pins),
      fingerprint_(std::move(hash_key_fingerprint)) {
  for (const auto& [entry, earlier] : std::exchange(pins, {})) {
    const Options parsed = PluginOptions{{{"withheld-names", entry}}}.parsed();
    for (const GivenPin& given : parsed.filters.given_pins()) {
      const Name name{given.schema, given.table, given.column};
      if (is_worth_pinning(name)) pin(given.table_oid, given.column_number, name);
    }
    const auto kept = stored_.find(entry);
    if (kept != stored_.end() && kept->second.hash_key != earlier.hash_key)
      rehashed_.insert(earlier.table);
  }
}

bool Policy::may_select(const Catalog& catalog, const Facts& table) const {
  return table.is_logged && std::ranges::any_of(catalog.ancestry(table), [&](const Facts* each) {
           return filters_.selects_table(each->schema, each->name);
         });
}

void Policy::judge(const Catalog& catalog, Facts& table) const {
  table.sent_as = table.is_detailed ? decide_sent_as(catalog, table) : 0;
  const Facts* root = table.has_own_name() ? nullptr : catalog.find(table.sent_as);
  const std::vector<const Facts*> lineage = with_lineage(catalog, table);
  for (ColumnFacts& column : table.columns) {
    column.treatment = treatment_of(lineage, column);
    const ColumnFacts* shown = root != nullptr ? root->column(column.name) : &column;
    column.position = shown != nullptr ? shown->number : 0;
  }
}

// Our own publications take whatever is selected, so they have no say in it.
Oid Policy::decide_sent_as(const Catalog& catalog, const Facts& table) const {
  const std::vector<const Facts*> ancestry = catalog.ancestry(table);
  const auto holder = std::ranges::find(ancestry, table.published.as, &Facts::oid);
  if (holder == ancestry.end() || !table.is_logged) return 0;
  const Facts& sent_as = options_.partition_root ? *ancestry.back() : **holder;
  ActionSet actions = filters_.actions;
  if (filters_.publications) actions.keep_only(table.published.actions);
  // Its partitions may be published although it is not.
  const auto is_sent_as_it = [&](Oid leaf) { return catalog.find(leaf)->sent_as == table.oid; };
  const bool is_published =
      !actions.empty() || (options_.partition_root && table.is_partitioned &&
                           (catalog.leaves(table.oid).empty()
                                ? roots_.contains(table.oid)
                                : std::ranges::any_of(catalog.leaves(table.oid), is_sent_as_it)));

  const auto has_filtered_pin = [&](const Facts* each) {
    return std::ranges::any_of(names_of(*each) | std::views::drop(1), [&](const Name& name) {
      return matches(filters_.filtered_tables, name);
    });
  };
  const bool is_pinned = options_.partition_root ? std::ranges::any_of(ancestry, has_filtered_pin)
                                                 : has_filtered_pin(&sent_as);
  return is_published && !is_pinned && filters_.selects_table(sent_as.schema, sent_as.name)
             ? sent_as.oid
             : 0;
}

// A column also gets the names of its ancestors and its sources. So they outlast DETACH PARTITION,
// NO INHERIT and DROP EXPRESSION, which leave the values where they are.
void Policy::pin_names(const Catalog& catalog, const Facts& table) {
  if (!withholds_by_name(options_)) return;
  const Facts& root = *catalog.ancestry(table).back();
  const bool goes_as_root = options_.partition_root && &root != &table;
  // filter-tables does not apply to such a partition's own name, but it would to a pin of it.
  const Name own{table.schema, table.name};
  if (is_worth_pinning(own) && !(goes_as_root && matches(filters_.filtered_tables, own))) {
    pin(table.oid, 0, own);
  }
  for (const Name& name : goes_as_root ? names_of(root) : std::vector<Name>()) {
    if (matches(filters_.filtered_tables, name)) pin(table.oid, 0, name);
  }
  if (!filters_.has_column_lists()) return;
  const std::vector<const Facts*> lineage = with_lineage(catalog, table);
  for (const ColumnFacts& column : table.columns) {
    Concealed names = by_own_names(lineage, column.name);
    names.merge(by_sources(lineage, column));
    for (const auto& [name, treatment] : names) pin(table.oid, column.number, name);
  }
}

Treatment Policy::pinned_treatment(Oid table, int column) const {
  Treatment strictest = Treatment::kSend;
  if (const auto found = pins_.find({table, column}); found != pins_.end()) {
    for (const Name& name : found->second) strictest = std::max(strictest, treatment_of(name));
  }
  return strictest;
}

void Policy::remember(const Facts& table) {
  if (table.is_partitioned && table.has_own_name()) roots_.insert(table.oid);
  if (!table.changes.empty()) watched_.insert(table.oid);
}

void Policy::forget_tables(const std::function<bool(Oid)>& is_gone) {
  std::erase_if(roots_, is_gone);
  std::erase_if(watched_, is_gone);
  std::erase_if(pins_, [&](const auto& entry) { return is_gone(entry.first.first); });
  std::erase_if(stored_, [&](const auto& entry) { return is_gone(entry.second.table); });
}

std::vector<GivenPin> Policy::pins() const {
  std::vector<GivenPin> all;
  for (const auto& [owner, names] : pins_) {
    for (const Name& name : names) {
      all.push_back(
          {owner.first, static_cast<int16_t>(owner.second), name.schema, name.table, name.column});
    }
  }
  return all;
}

// Its own comes first.
std::vector<Policy::Name> Policy::names_of(const Facts& table) const {
  std::vector<Name> names{{table.schema, table.name}};
  if (const auto found = pins_.find({table.oid, 0}); found != pins_.end()) {
    names.insert(names.end(), found->second.begin(), found->second.end());
  }
  return names;
}

std::vector<const Facts*> Policy::with_lineage(const Catalog& catalog, const Facts& table) const {
  std::vector<const Facts*> lineage{&table};
  for (const Oid oid : table.lineage) {
    const Facts* member = filters_.has_column_lists() ? catalog.find(oid) : nullptr;
    if (member != nullptr) lineage.push_back(member);
  }
  return lineage;
}

bool Policy::matches(const PatternSet& list, const Name& name) const {
  return list.matches(std::array<std::string_view, 2>{name.schema, name.table},
                      filters_.character_length);
}

// The lists of columns also cover those that are yet to be added, so they pin the table.
bool Policy::is_worth_pinning(const Name& name) const {
  if (!name.column.empty()) return is_concealed(treatment_of(name));
  return matches(filters_.filtered_tables, name) ||
         matches(filters_.tables_with_added_columns, name) ||
         matches(filters_.tables_with_concealed_columns, name);
}

Treatment Policy::treatment_of(const Name& name) const {
  return listed_treatment(filters_, std::array{name.of_table()}, name.column);
}

// The tables are judged together, since add-columns may list a column under any one of them. A
// former name is judged alone, or a rename could put it under another such list.
Policy::Concealed Policy::by_own_names(const std::vector<const Facts*>& lineage,
                                       const std::string& column) const {
  std::vector<Name> names;
  std::set<Name> current;
  std::set<Name> former;
  for (const Facts* member : lineage) {
    const ColumnFacts* same = member->column(column);
    if (same == nullptr && !member->is_partitioned) continue;
    current.insert({member->schema, member->name, column});
    for (const Name& name : names_of(*member)) names.push_back({name.schema, name.table, column});
    const auto pinned = same != nullptr ? pins_.find({member->oid, same->number}) : pins_.end();
    if (pinned != pins_.end()) former.insert(pinned->second.begin(), pinned->second.end());
  }
  std::vector<wal2json::TableName> tables(names.size());
  std::ranges::transform(names, tables.begin(), &Name::of_table);
  const Treatment together = listed_treatment(filters_, tables, column);
  Concealed found;
  for (const Name& name : names) found[name] = std::min(treatment_of(name), together);
  for (const Name& name : former) {
    if (!current.contains(name)) found[name] = treatment_of(name);
  }
  std::erase_if(found, [](const auto& entry) { return !is_concealed(entry.second); });
  return found;
}

// add-columns has no part here: it withholds a generated column unless that is asked for.
Policy::Concealed Policy::by_sources(const std::vector<const Facts*>& lineage,
                                     const ColumnFacts& column) const {
  Concealed found;
  for (const int number : column.sources) {
    const ColumnFacts* source = lineage.front()->column(number);
    if (source == nullptr) continue;
    for (const auto& [name, listed] : by_own_names(lineage, source->name)) {
      const Treatment treatment = treatment_by_exclusion(filters_, name.of_table(), name.column);
      if (is_concealed(treatment)) found[name] = treatment;
    }
  }
  return found;
}

// What is computed from a hashed column is withheld, unless an entry of its own hashes it.
Treatment Policy::treatment_of(const std::vector<const Facts*>& lineage,
                               const ColumnFacts& column) const {
  if (column.generated == 'v') return Treatment::kAbsent;
  Treatment listed = Treatment::kSend;
  if (filters_.has_column_lists()) {
    const Concealed sources = by_sources(lineage, column);
    for (const auto& [name, treatment] : by_own_names(lineage, column.name)) {
      if (!sources.contains(name)) listed = std::max(listed, treatment);
    }
    if (!sources.empty() && listed == Treatment::kSend) listed = Treatment::kWithhold;
    for (const auto& [name, treatment] : sources) listed = std::max(listed, treatment);
  }
  return column.is_published ? listed : std::max(listed, Treatment::kUnpublished);
}

void Policy::pin(Oid table, int column, const Name& name) {
  if (!pins_[{table, column}].insert(name).second) return;
  ++pins_made_;
  const std::string names = spelled_for_pin(name.schema) + '.' + spelled_for_pin(name.table);
  const std::string entry =
      column == 0 ? fmt::format("{}:{}", table, names)
                  : fmt::format("{}.{}:{}.{}", table, column, names, spelled_for_pin(name.column));
  const bool is_hashed = column != 0 && treatment_of(name) == Treatment::kHash;
  stored_[entry] = {.table = table, .hash_key = is_hashed ? fingerprint_ : "", .from = 0};
}

}  // namespace wal2json::command::pgoutput
