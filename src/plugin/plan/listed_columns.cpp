#include "plugin/plan/listed_columns.h"

namespace wal2json {
namespace {

Treatment strictest_of(std::span<const ConcealedName> names) {
  Treatment strictest = Treatment::kSend;
  for (const ConcealedName& each : names) strictest = std::max(strictest, each.treatment);
  return strictest;
}

Treatment treatment_of_name(const Filters& filters, const FullName& name) {
  return listed_treatment(filters, {&name.table, 1}, name.column);
}

}  // namespace

bool is_for_table(const Filters& filters, const PatternSet::Entry& entry, const TableName& table) {
  return entry.pattern[0].matches(table.schema, filters.character_length) &&
         entry.pattern[1].matches(table.table, filters.character_length);
}

ListedColumns::ListedColumns(const Filters& filters, const Pins* pins, Oid table, Snapshot snapshot)
    : filters_(filters), pins_(pins), lineage_(read_lineage(table, snapshot)) {
  if (!lineage_.empty()) derivations_ = read_derivations(lineage_.front(), snapshot);
}

ListedColumns ListedColumns::without_pins() const {
  ListedColumns plain = *this;
  plain.pins_ = nullptr;
  return plain;
}

// What is computed from a hashed column is withheld, unless an entry of its own hashes it.
Treatment ListedColumns::treatment_of(std::string_view column) const {
  if (lineage_.empty()) return Treatment::kWithhold;  // the table was dropped a moment ago
  const auto sources = by_sources(column);
  Treatment own = Treatment::kSend;
  for (const ConcealedName& each : by_own_names(column)) {
    if (std::ranges::count(sources, each.name, &ConcealedName::name) > 0) continue;
    own = std::max(own, each.treatment);
  }
  if (!sources.empty() && own == Treatment::kSend) return Treatment::kWithhold;
  return std::max(own, strictest_of(sources));
}

std::span<const ConcealedName> ListedColumns::concealed_names_of(std::string_view column) const {
  Vector<ConcealedName> all;
  for (const auto names : {by_own_names(column), by_sources(column)}) {
    for (const ConcealedName& each : names) all.push_back(each);
  }
  return all.items();
}

// The tables are judged together, since `add-columns` may list a column under any one of them.
std::span<const ConcealedName> ListedColumns::by_own_names(std::string_view column) const {
  Vector<ConcealedName> found;
  const auto tables = tables_with(column, pins_);
  const Treatment together = listed_treatment(filters_, tables, column);
  for (const TableName& table : is_concealed(together) ? tables : tables.first(0)) {
    const FullName name{table, column};
    const Treatment alone = treatment_of_name(filters_, name);
    if (is_concealed(alone)) found.push_back({name, std::min(alone, together)});
  }
  if (pins_ != nullptr) add_by_column_pins(column, found);
  return found.items();
}

// A column's former name is judged alone, or a rename could put it under another allow-list.
void ListedColumns::add_by_column_pins(std::string_view column,
                                       Vector<ConcealedName>& found) const {
  const auto is_current = [&](const FullName& name) {
    return name.column == column &&
           std::ranges::count(tables_with(column, nullptr), name.table) > 0;
  };
  for (const LineageMember& member : lineage_) {
    const NumberedColumn* same = member.find_column(column);
    if (same == nullptr) continue;
    for (const Pin* pin = pins_->of(member.oid, same->number); pin != nullptr; pin = pin->next) {
      const Treatment treatment = treatment_of_name(filters_, pin->name);
      if (is_concealed(treatment) && !is_current(pin->name))
        found.push_back({pin->name, treatment});
    }
  }
}

// An allow-list has no part here: it withholds a generated column unless the consumer asks for it.
std::span<const ConcealedName> ListedColumns::concealed_names_of_source(AttrNumber source) const {
  Vector<ConcealedName> found;
  for (const NumberedColumn& column : lineage_.front().columns) {
    if (column.number != source) continue;
    for (const ConcealedName& each : by_own_names(column.name)) {
      const Treatment treatment =
          treatment_by_exclusion(filters_, each.name.table, each.name.column);
      if (is_concealed(treatment)) found.push_back({each.name, treatment});
    }
  }
  return found.items();
}

std::span<const ConcealedName> ListedColumns::by_sources(std::string_view column) const {
  const NumberedColumn* own = derivations_.empty() ? nullptr : lineage_.front().find_column(column);
  if (own == nullptr || !own->is_generated) return {};
  Vector<ConcealedName> found;
  for (const Derivation& derivation : derivations_) {
    if (derivation.generated != own->number) continue;
    for (const ConcealedName& each : concealed_names_of_source(derivation.source)) {
      found.push_back(each);
    }
  }
  return found.items();
}

// A child under INHERITS can have columns of its own, which its parents do not affect.
std::span<const TableName> ListedColumns::tables_with(std::string_view column,
                                                      const Pins* pins) const {
  Vector<TableName> names;
  for (const LineageMember& member : lineage_) {
    const bool is_parent = &member != &lineage_.front() && !member.is_partitioned;
    if (is_parent && member.find_column(column) == nullptr) continue;
    for (const TableName& name : names_of_table(member.oid, member.name, pins)) {
      names.push_back(name);
    }
  }
  return names.items();
}

}  // namespace wal2json
