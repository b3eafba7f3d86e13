#include "command/sources/pgoutput/fit.h"

#include <ranges>

#include "command/sources/pgoutput/numbering.h"

namespace wal2json::command::pgoutput {
namespace {

bool has_type_of(const ColumnFacts* column, const Relation::Column& sent) {
  return column != nullptr && column->type == sent.type && column->modifier == sent.modifier;
}

// Under REPLICA IDENTITY FULL every column is marked, which says nothing of the keys.
bool has_key_of(const Relation& relation, const Facts& table) {
  if (relation.identity == 'f') return true;
  const IndexFacts* key = table.identity_key();
  auto sent = relation.columns.begin();
  return std::ranges::all_of(table.columns, [&](const ColumnFacts& column) {
    const bool is_key = key != nullptr && std::ranges::count(key->columns, column.number) > 0;
    return !column.is_published || sent++->is_key == is_key;
  });
}

const Facts* if_detailed(const Facts* table) {
  return table != nullptr && table->is_detailed ? table : nullptr;
}

// Files and stamps stay as they are known, so that the look which passes later finds any rewrite.
class Fitter {
 public:
  Fitter(const Relation& relation, const FitTools& tools, const Surprise* surprise)
      : relation_(relation),
        tools_(tools),
        surprise_(surprise),
        before_(tools.known.find(relation.oid)),
        listed_(tools.later != nullptr ? tools.later->find(relation.oid) : nullptr),
        after_(if_detailed(listed_)) {
    const bool is_sent = before_ != nullptr && before_->sent_as != 0;
    if (!is_sent || before_->published.actions.empty()) before_ = nullptr;
  }

  Fit run() {
    if (!choose_base()) return {};
    numbering_ = number_columns(relation_, before_, after_);
    fit_.is_doubtful = !numbering_.is_certain;
    table_.schema = relation_.schema;
    table_.name = relation_.name;
    table_.identity = relation_.identity;
    table_.stamp = 0;
    fit_types();
    fit_columns();
    fit_keys();
    judge();
    doubt_new_types();
    fit_.tables.push_back(std::move(table_));
    return std::move(fit_);
  }

 private:
  // Of a table that has been dropped unseen, nobody can say what it was a part of or was called.
  bool choose_base() {
    const Options& options = tools_.setup.options;
    if (before_ != nullptr) {
      table_ = *before_;
      table_.has_unsure_range |=
          tools_.later == nullptr ||
          (listed_ != nullptr && (after_ == nullptr || after_->attachment != before_->attachment));
    } else if (listed_ != nullptr) {
      if (listed_->sent_as == 0) return false;
      table_ = *listed_;
    } else {
      if (options.partition_root || withholds_by_name(options)) return false;
      table_ = {.oid = relation_.oid,
                .is_logged = true,
                .is_detailed = true,
                .published = {.as = relation_.oid, .actions = ActionSet::all()}};
    }
    return table_.published.as == table_.oid;
  }

  // Nobody knows what labels or fields a type had at this row, if it is new to the table.
  void doubt_new_types() {
    if (before_ == nullptr) return;
    for (const Treatment treatment : {Treatment::kSend, Treatment::kHash}) {
      for (const Oid type : table_.types_of(treatment)) {
        const char kind = table_.type(type)->kind;
        fit_.is_doubtful |= (kind == 'e' || kind == 'c') && before_->type(type) == nullptr;
      }
    }
  }

  // Two new labels may have passed one name on between them.
  void fit_types() {
    if (after_ == nullptr) return;
    const std::vector<TypeFacts> known = table_.types;
    if (surprise_ != nullptr) table_.types.clear();
    add_types(table_.types, after_->types);
    add_types(table_.types, known);
    for (const TypeFacts& type : known) {
      fit_.is_doubtful |= table_.type(type.oid)->labels.size() > type.labels.size() + 1;
    }
  }

  void fit_columns() {
    std::map<int, ColumnFacts> columns;
    for (ColumnFacts& column : table_.columns) {
      const ColumnFacts* later = after_ != nullptr ? after_->column(column.number) : &column;
      if (later == nullptr || (column.is_published && later->is_published)) continue;
      column.is_published = false;
      columns[column.number] = column;
    }
    for (size_t place = 0; place < relation_.columns.size(); ++place) {
      const int number = numbering_.choices[place].likeliest;
      columns[number] = fitted_column(relation_.columns[place], number);
    }
    const auto all = std::views::values(columns);
    table_.columns = {all.begin(), all.end()};
    table_.width = std::max(before_ != nullptr ? before_->width : 0,
                            relation_.columns.empty() ? 0 : numbering_.choices.back().likeliest);
  }

  // A constraint counts only if it held both before and after.
  ColumnFacts fitted_column(const Relation::Column& sent, int number) {
    const ColumnFacts* earlier = before_ != nullptr ? before_->column(number) : nullptr;
    const ColumnFacts* later = after_ != nullptr ? after_->column(number) : nullptr;
    ColumnFacts column;
    if (has_type_of(later, sent)) {
      column = *later;
    } else if (has_type_of(earlier, sent)) {
      column = *earlier;
    } else {
      column = tools_.reader.column_of_type(sent.type, sent.modifier, table_.types);
      fit_.is_doubtful |= earlier == nullptr;
    }
    column.name = sent.name;
    column.number = number;
    column.is_published = true;
    if (before_ != nullptr) {
      column.stamp = earlier != nullptr ? earlier->stamp : 0;
      column.is_required &= earlier != nullptr ? earlier->is_required : column.missing.has_value();
    }
    if (surprise_ != nullptr && surprise_->null_columns.contains(number))
      column.is_required = false;
    return column;
  }

  void fit_keys() {
    const std::vector<IndexFacts> earlier = std::exchange(table_.indexes, {});
    const std::vector<IndexFacts>& later = after_ != nullptr ? after_->indexes : earlier;
    std::vector<IndexFacts> lasting;
    std::ranges::copy_if(earlier, std::back_inserter(lasting), [&](const IndexFacts& index) {
      return std::ranges::count(later, index) > 0;
    });
    for (const auto* indexes : {&std::as_const(lasting), &later, &earlier}) {
      table_.indexes = *indexes;
      if (has_key_of(relation_, table_)) return;
    }
    table_.indexes.clear();
    IndexFacts key{.is_primary = relation_.identity == 'd', .is_chosen = relation_.identity == 'i'};
    for (size_t place = 0; place < relation_.columns.size(); ++place) {
      if (relation_.columns[place].is_key)
        key.columns.push_back(numbering_.choices[place].likeliest);
    }
    if (!key.columns.empty()) table_.indexes.push_back(key);
    fit_.is_doubtful = true;
  }

  void judge() {
    const Catalog& known = tools_.known;
    Catalog family;
    for (const Oid oid : table_.lineage) {
      const Facts* member = if_detailed(known.find(oid));
      const bool is_root_to_be =
          oid == table_.sent_as && (member == nullptr || member->sent_as == 0);
      if ((member == nullptr || is_root_to_be) && tools_.later != nullptr) {
        family.put(oid, tools_.later->share(oid));
        if (family.find(oid) != nullptr) fit_.tables.push_back(*family.find(oid));
      } else {
        family.put(oid, known.share(oid));
      }
    }
    if (numbering_.is_certain) tools_.policy.pin_names(family, table_);
    tools_.policy.judge(family, table_);
    // It may have been attached to a table that is withheld.
    if (listed_ != nullptr && listed_->sent_as == 0 && listed_->lineage != table_.lineage)
      table_.sent_as =
          tools_.setup.options.partition_root && listed_->is_partition ? 0 : table_.sent_as;
    size_t place = 0;
    for (ColumnFacts& column : table_.columns) {
      if (column.is_published) allow_for_others(column, numbering_.choices[place++]);
      if (!table_.has_own_name()) place_in_root(column);
    }
  }

  // The looks have pinned whatever they saw of each column, under a new parent too.
  void allow_for_others(ColumnFacts& column, const Numbering::Choice& choice) const {
    if (!tools_.setup.options.filters.has_column_lists()) return;
    for (int number = choice.lowest; number <= choice.highest; ++number) {
      column.treatment =
          std::max(column.treatment, tools_.policy.pinned_treatment(table_.oid, number));
    }
    const ColumnFacts* later = after_ != nullptr ? after_->column(column.number) : nullptr;
    if (later != nullptr && is_concealed(later->treatment))
      column.treatment = std::max(column.treatment, later->treatment);
  }

  // The root that is known has the columns' earlier names, and lacks the new ones.
  void place_in_root(ColumnFacts& column) {
    for (const Facts* table : {before_, after_}) {
      const ColumnFacts* same = table != nullptr ? table->column(column.number) : nullptr;
      if (same == nullptr || table->sent_as != table_.sent_as) continue;
      column.position = same->position;
      return;
    }
    if (column.position == 0) column.position = static_cast<int>(kMaxColumns) + column.number;
    fit_.is_doubtful = true;
  }

  const Relation& relation_;
  const FitTools& tools_;
  const Surprise* surprise_;
  const Facts* before_;
  const Facts* const listed_;
  const Facts* const after_;
  Numbering numbering_;
  Facts table_;
  Fit fit_;
};

}  // namespace

bool matches(const Relation& relation, const Facts& table) {
  if (relation.schema != table.schema || relation.name != table.name) return false;
  if (table.sent_as == 0) return true;
  auto published = std::views::filter(table.columns, &ColumnFacts::is_published);
  const auto is_same = [](const ColumnFacts& column, const Relation::Column& sent) {
    return column.name == sent.name && has_type_of(&column, sent);
  };
  return relation.identity == table.identity &&
         std::ranges::equal(published, relation.columns, is_same) && has_key_of(relation, table);
}

Fit fit_to(const Relation& relation, const FitTools& tools, const Surprise* surprise) {
  return Fitter(relation, tools, surprise).run();
}

}  // namespace wal2json::command::pgoutput
