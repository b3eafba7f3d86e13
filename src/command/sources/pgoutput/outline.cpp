#include "command/sources/pgoutput/outline.h"

#include "command/base/error.h"
#include "command/sources/pgoutput/bounds.h"

namespace wal2json::command::pgoutput {
namespace {

std::vector<int> columns_of(const IndexFacts* index) {
  return index != nullptr ? index->columns : std::vector<int>();
}

std::set<std::string> names_of(const Facts& table, const std::vector<int>& numbers) {
  std::set<std::string> names;
  for (const int number : numbers) {
    names.insert(table.column(number) != nullptr ? table.column(number)->name : "");
  }
  return names;
}

// One that is checked at once is better, and then the one with the earlier columns.
const IndexFacts* best_unique_key(const Facts& table) {
  const auto is_required = [&](int number) {
    return table.column(number) != nullptr && table.column(number)->is_required;
  };
  const IndexFacts* best = nullptr;
  for (const IndexFacts& index : table.indexes) {
    if (!std::ranges::all_of(index.columns, is_required)) continue;
    if (best == nullptr ||
        std::tie(index.is_deferrable, index.columns) < std::tie(best->is_deferrable, best->columns))
      best = &index;
  }
  return best;
}

ReplicaIdentity replica_identity(char letter) {
  switch (letter) {
    case 'd': return ReplicaIdentity::kDefault;
    case 'i': return ReplicaIdentity::kIndex;
    case 'f': return ReplicaIdentity::kFull;
    default: return ReplicaIdentity::kNothing;
  }
}

class Outliner {
 public:
  Outliner(Outline& outline, const Catalog& catalog, const FormatTraits& traits)
      : outline_(outline),
        catalog_(catalog),
        table_(*outline.table),
        described_(traits.root_describes_partitions ? *outline.root : table_),
        leaves_(table_.is_partitioned && table_.holds_rows() ? catalog.leaves(table_.oid)
                                                             : std::vector<Oid>()) {}

  void choose_columns() {
    for (const ColumnFacts& column : table_.columns) {
      const Treatment treatment = treatment_in_leaves(column);
      if (is_sent(treatment)) {
        outline_.columns.push_back(as_shown(column));
        outline_.columns.back().treatment = treatment;
        if (treatment == Treatment::kHash) outline_.columns.back().default_expression.reset();
      }
      outline_.is_partial |= !is_sent(treatment) && treatment != Treatment::kAbsent;
    }
    std::ranges::stable_sort(outline_.columns, {}, &ColumnFacts::position);
  }

  void describe_keys() {
    const IndexFacts* primary = described_.primary_key();
    const IndexFacts* chosen = described_.identity_key();
    outline_.key = places_in_description(chosen);
    outline_.primary_key = places_in_description(primary);
    outline_.primary_key_is_deferrable = primary != nullptr && primary->is_deferrable;
    const IndexFacts* row_key = chosen != nullptr ? chosen : primary;
    if (row_key == nullptr) row_key = best_unique_key(described_);
    outline_.row_key = places_in_description(row_key);
    outline_.row_key_is_deferrable = !outline_.row_key.empty() && row_key->is_deferrable;
    const bool is_broken = described_.identity == 'f'
                               ? withholds_any(described_, primary)
                               : outline_.key.size() != columns_of(chosen).size();
    outline_.declared =
        is_broken ? ReplicaIdentity::kNothing : replica_identity(described_.identity);
  }

  // Rows that come with an ancestor's OID do not say which partition they are in, so all those must
  // have logged the same.
  void identify_rows() {
    const auto identity_of_leaf = [&](Oid leaf) {
      const Facts* facts = catalog_.find(leaf);
      return facts != nullptr ? identity_of(*facts) : std::nullopt;
    };
    const auto key = leaves_.empty() ? identity_of(table_) : identity_of_leaf(leaves_.front());
    const auto has_same = [&](Oid leaf) { return identity_of_leaf(leaf) == key; };
    if (!key || !std::ranges::all_of(leaves_, has_same)) return;
    outline_.identity = key->empty() ? Identity::kWholeRow : Identity::kKey;
    outline_.identity_key = *key;
  }

 private:
  Treatment treatment_in_leaves(const ColumnFacts& column) const {
    Treatment strictest = column.treatment;
    for (const Oid leaf : leaves_) {
      const ColumnFacts* same = catalog_.find(leaf)->column(column.name);
      if (same != nullptr && is_concealed(same->treatment))
        strictest = std::max(strictest, same->treatment);
    }
    return strictest;
  }

  // A partition that has been altered ahead of its root has the last word.
  ColumnFacts as_shown(const ColumnFacts& own) const {
    ColumnFacts shown = own;
    if (&described_ == &table_) shown.position = own.number;
    const ColumnFacts* in_root = described_.column(shown.position);
    if (in_root != nullptr && in_root->type == own.type) {
      shown.is_required &= in_root->is_required;
      shown.default_expression = in_root->default_expression;
      shown.generated = in_root->generated;
      shown.identity = in_root->identity;
    }
    if (const ColumnFacts* oldest = in_oldest_partition(own)) shown.missing = oldest->missing;
    return shown;
  }

  // A partitioned table stores no missing values, so it shows those of its oldest partition.
  const ColumnFacts* in_oldest_partition(const ColumnFacts& own) const {
    if (!described_.is_partitioned || catalog_.leaves(described_.oid).empty()) return nullptr;
    const ColumnFacts* same = catalog_.find(catalog_.leaves(described_.oid)[0])->column(own.name);
    const bool is_alike = same != nullptr && same->missing && same->type == own.type &&
                          same->treatment == own.treatment;
    return is_alike ? same : nullptr;
  }

  std::vector<ColumnIndex> places_in_description(const IndexFacts* index) const {
    std::vector<ColumnIndex> places;
    for (const int position : columns_of(index)) {
      const auto found = std::ranges::find(outline_.columns, position, &ColumnFacts::position);
      if (found == outline_.columns.end()) return {};
      places.push_back(static_cast<ColumnIndex>(found - outline_.columns.begin()));
    }
    return places;
  }

  bool withholds_any(const Facts& owner, const IndexFacts* index) const {
    return std::ranges::any_of(names_of(owner, columns_of(index)), [&](const std::string& name) {
      const ColumnFacts* column = table_.column(name);
      return column != nullptr && treatment_in_leaves(*column) == Treatment::kWithhold;
    });
  }

  // The places of a leaf's key, or none of them for the whole row. Without its primary key, an old
  // row could stand for others too.
  std::optional<std::vector<ColumnIndex>> identity_of(const Facts& leaf) const {
    std::vector<ColumnIndex> places;
    if (leaf.identity == 'f') {
      return withholds_any(leaf, leaf.primary_key()) ? std::nullopt : std::optional(places);
    }
    const std::set<std::string> names = names_of(leaf, columns_of(leaf.identity_key()));
    for (size_t place = 0; place < outline_.columns.size(); ++place) {
      if (names.contains(outline_.columns[place].name))
        places.push_back(static_cast<ColumnIndex>(place));
    }
    const bool is_usable = !names.empty() && places.size() == names.size() &&
                           (&leaf == &described_ || is_unique_in_described(leaf, names));
    return is_usable ? std::optional(places) : std::nullopt;
  }

  // It is if it has the described table's key in it or, failing one, every column that the tables
  // in between are partitioned by.
  bool is_unique_in_described(const Facts& leaf, const std::set<std::string>& key) const {
    const IndexFacts* chosen = described_.identity_key();
    if (chosen == nullptr) chosen = described_.primary_key();
    if (chosen != nullptr) {
      const std::vector<ColumnIndex> places = places_in_description(chosen);
      return !places.empty() && std::ranges::all_of(places, [&](ColumnIndex place) {
        return key.contains(outline_.columns[place].name);
      });
    }
    for (const Facts* ancestor : catalog_.ancestry(leaf)) {
      if (!std::ranges::includes(key, names_of(*ancestor, ancestor->partition_key))) return false;
      if (ancestor == &described_) break;
    }
    return true;
  }

  Outline& outline_;
  const Catalog& catalog_;
  const Facts& table_;
  const Facts& described_;
  const std::vector<Oid> leaves_;  // whose rows come with the table's OID
};

}  // namespace

Outline::Outline(const Catalog& catalog, FactsPtr table_facts, const FormatTraits& traits)
    : table(std::move(table_facts)),
      root(table->has_own_name() ? table : catalog.share(table->sent_as)) {
  Outliner outliner(*this, catalog, traits);
  outliner.choose_columns();
  outliner.describe_keys();
  outliner.identify_rows();
  if (!is_partition() || !may_show_bound(catalog, *table)) return;
  bound = table->bound;
  if (!table->has_unsure_range) condition = condition_of(catalog, *table);
}

void Outline::append_unsent(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (table->column(name) == nullptr) throw Error(Error::kTable, "it was altered meanwhile");
    ColumnFacts& added = columns.emplace_back(*table->column(name));
    added.position = root->column(name)->number;
    added.is_published = true;
    added.treatment = Treatment::kSend;
  }
}

const ColumnFacts* Outline::column(int number) const {
  const auto found = std::ranges::find(columns, number, &ColumnFacts::number);
  return found != columns.end() ? &*found : nullptr;
}

std::vector<ColumnIndex> Outline::places_of(const std::vector<int>& numbers) const {
  std::vector<ColumnIndex> places;
  for (const int number : numbers) {
    const ColumnFacts* found = column(number);
    if (found == nullptr) return {};
    places.push_back(static_cast<ColumnIndex>(found - columns.data()));
  }
  return places;
}

}  // namespace wal2json::command::pgoutput
