#include "command/sources/pgoutput/news.h"

#include "command/sources/pgoutput/type_oids.h"

namespace wal2json::command::pgoutput {
namespace {

using Reason = Stale::Reason;

Gone::Reason why_gone(const Facts* table) {
  if (table == nullptr) return Gone::Reason::kDropped;
  return table->is_logged ? Gone::Reason::kUnselected : Gone::Reason::kUnlogged;
}

// A change of type needs no rewrite where the bytes stay the same, though their text may not.
// Formats 1 and 2 quote a number if its type is a domain.
Oid output_type_of(const Facts& table, const ColumnFacts& column, const FormatTraits& traits) {
  const Oid base = table.base_of(column.type);
  if (base == oids::kVarchar || base == oids::kBpchar || base == oids::kText) return oids::kText;
  return traits.nests_values ? base : column.type;
}

// Whether values have the same text in both. A new label changes none.
// NOLINTNEXTLINE(misc-no-recursion): the server bounds how deeply types nest
bool has_same_text(const Facts& before, const Facts& after, Oid oid, std::set<Oid>& compared) {
  const TypeFacts* earlier = before.type(oid);
  const TypeFacts* later = after.type(oid);
  if (earlier == nullptr || later == nullptr || !compared.insert(oid).second) return true;
  const auto identity = [](const TypeFacts::Part& part) {
    return std::tie(part.number, part.field, part.type);
  };
  std::set<std::string_view> labels;
  for (const TypeFacts::Label& label : later->labels) labels.insert(label.stamp);
  bool is_same = std::ranges::equal(earlier->parts, later->parts, {}, identity, identity);
  for (const TypeFacts::Label& label : earlier->labels) {
    is_same &= labels.contains(label.stamp);
  }
  for (const TypeFacts::Part& part : later->parts) {
    is_same &= has_same_text(before, after, part.type, compared);
  }
  return is_same;
}

// VACUUM FULL and TRUNCATE give a table a new file too, but any rewrite that changes values also
// changes a column. A table that is not listed by name may have been unlogged for a while.
bool may_be_rewritten(const Facts& before, const Facts& after) {
  if (before.file == after.file) return false;
  return !after.published.is_listed || after.published.as != after.oid ||
         !after.published.actions.contains(Action::kTruncate) ||
         std::ranges::any_of(after.columns, [&](const ColumnFacts& column) {
           const ColumnFacts* earlier = before.column(column.number);
           return earlier == nullptr || earlier->stamp != column.stamp;
         });
}

bool has_same_columns(const Outline& one, const Outline& other) {
  const auto identity = [](const ColumnFacts& column) {
    return std::tie(column.position, column.name, column.type, column.treatment);
  };
  return std::ranges::equal(one.columns, other.columns, {}, identity, identity);
}

// Missing values do not count, since VACUUM FULL forgets them.
bool is_described_alike(const Outline& one, const Outline& other, const FormatTraits& traits) {
  if (one.root->label() != other.root->label()) return false;
  const auto of_table = [](const Outline& outline) {
    return std::tie(outline.is_partial, outline.declared, outline.key, outline.primary_key,
                    outline.row_key, outline.row_key_is_deferrable);
  };
  const auto of_column = [](const ColumnFacts& column) {
    return std::tie(column.type_name, column.is_required, column.default_expression,
                    column.generated, column.identity);
  };
  const auto is_unchanged = [&](Oid type) {
    return one.table->type(type) != nullptr && *one.table->type(type) == *other.table->type(type);
  };
  return traits.has_schema_messages ||
         (of_table(one) == of_table(other) &&
          std::ranges::all_of(other.table->types_of(Treatment::kSend), is_unchanged) &&
          has_same_columns(one, other) &&
          std::ranges::equal(one.columns, other.columns, {}, of_column, of_column));
}

}  // namespace

Side::Side(const Catalog& catalog, Oid table, const FormatTraits& traits)
    : facts(catalog.share(table)) {
  if (facts == nullptr || catalog.find(facts->sent_as) == nullptr) return;
  outline.emplace(catalog, facts, traits);
  is_beside_default = std::ranges::any_of(catalog.ancestry(*facts), &Facts::default_partition);
}

void NewsWriter::compare(const Side& before, Oid table, const std::function<bool(Oid)>& was_known) {
  const Side after(catalog_, table, traits_);
  const bool stays = before.sent_as() == after.sent_as();
  if (before.sent_as() == table && !stays) {
    news_.departures.push_back({before.facts, why_gone(after.facts.get())});
  }
  const bool is_root_known = was_known(after.sent_as());
  const bool is_altered =
      after.outline &&
      (stays ? !is_described_alike(*before.outline, *after.outline, traits_) : !is_root_known);
  if (is_altered && altered_.insert(after.sent_as()).second)
    news_.alterations.push_back(*after.outline);
  if (!stays) return compare_places(before, after, is_root_known);
  if (!after.outline) return;
  // A partition that has only now joined our publication has had none of its changes sent.
  const bool has_joined = before.facts->published.actions.empty() &&
                          !after.facts->published.actions.empty() && !after.facts->is_partitioned;
  if (has_joined) return add_stale_partition(*after.outline, Reason::kSelected);
  if (const auto reason = compare_rows(before, after)) add_stale(table, *reason);
}

// A partitioned table has no rows of its own, and its partitions have their own news.
void NewsWriter::compare_places(const Side& before, const Side& after, bool is_root_known) {
  if (before.outline && before.outline->is_partition() && !before.facts->is_partitioned) {
    const Side root(catalog_, before.sent_as(), traits_);
    const bool is_range_empty = !before.is_beside_default && !root.is_beside_default &&
                                (after.facts == nullptr || after.facts->lineage.empty());
    is_range_empty ? add_stale_partition(*before.outline, Reason::kDetached)
                   : add_stale(before.sent_as(), Reason::kDetached);
  }
  if (!after.outline || (after.facts->is_partitioned && !after.facts->holds_rows())) return;
  is_root_known ? add_stale_partition(*after.outline, Reason::kAttached)
                : add_stale(after.sent_as(), Reason::kSelected);
}

std::optional<Reason> NewsWriter::compare_rows(const Side& before, const Side& after) const {
  const Facts& earlier = *before.facts;
  const Facts& later = *after.facts;
  if (later.is_partitioned && !later.holds_rows()) return std::nullopt;
  if (earlier.published.stamp != later.published.stamp) return Reason::kFilter;
  if (const auto reason = compare_columns(*before.outline, *after.outline)) return reason;
  // Under include-schema-changes, format 3 keeps the word for a rewrite whose rows follow.
  if (may_be_rewritten(earlier, later))
    return traits_.has_schema_messages ? Reason::kRewrite : Reason::kUnknown;
  const bool was_detached = after.outline->is_partition() && earlier.attachment != later.attachment;
  return was_detached ? std::optional(Reason::kUnknown) : std::nullopt;
}

// Formats 1 and 2 do not describe columns, so their consumers can follow no change of those.
std::optional<Reason> NewsWriter::compare_columns(const Outline& before,
                                                  const Outline& after) const {
  const bool is_undescribed = traits_.has_schema_messages;
  std::set<Oid> compared;
  for (const ColumnFacts& column : after.table->columns) {
    const ColumnFacts* earlier = before.table->column(column.number);
    const ColumnFacts* shown = after.column(column.number);
    const ColumnFacts* was_shown = before.column(column.number);
    if (shown == nullptr) continue;
    if (earlier == nullptr) {
      if (shown->missing != column.missing && !after.table->is_partitioned) return Reason::kUnknown;
      if (column.missing && is_undescribed) return Reason::kValues;
    } else if (was_shown == nullptr || was_shown->treatment != shown->treatment) {
      return Reason::kFilter;
    } else if (was_shown->position != shown->position ||
               output_type_of(*before.table, *earlier, traits_) !=
                   output_type_of(*after.table, column, traits_) ||
               !has_same_text(*before.table, *after.table, column.type, compared)) {
      return Reason::kValues;
    }
  }
  const bool has_lost_name = std::ranges::any_of(before.columns, [&](const ColumnFacts& column) {
    return after.column(column.number) == nullptr ||
           after.column(column.number)->name != column.name;
  });
  return has_lost_name && is_undescribed ? std::optional(Reason::kValues) : std::nullopt;
}

void NewsWriter::add_stale(Oid table, Reason reason) {
  const Side side(catalog_, table, traits_);
  const Facts* root = catalog_.find(side.sent_as());
  if (root == nullptr || !root->has_own_name()) return;
  stale_tables_.try_emplace(root->oid, News::Staleness{reason, *side.outline});
}

// A partition's range is of use only in terms of the columns that its root has now.
void NewsWriter::add_stale_partition(const Outline& partition, Reason reason) {
  const Side root(catalog_, partition.root->oid, traits_);
  if (root.sent_as() != partition.root->oid) return;
  if (!partition.is_partition() || partition.table->published.as != partition.table->oid ||
      !has_same_columns(partition, *root.outline)) {
    return add_stale(root.sent_as(), reason);
  }
  news_.stale.push_back({reason, *root.outline, partition});
}

// A range is emptied before another partition is copied into it.
News NewsWriter::take() {
  std::erase_if(news_.stale, [&](const News::Staleness& each) {
    return stale_tables_.contains(each.table.root->oid);
  });
  std::ranges::stable_partition(
      news_.stale, [](const News::Staleness& each) { return each.reason == Reason::kDetached; });
  for (auto& [oid, staleness] : stale_tables_) news_.stale.push_back(std::move(staleness));
  return std::move(news_);
}

}  // namespace wal2json::command::pgoutput
