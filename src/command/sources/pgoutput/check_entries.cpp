// The part of the check that finds the entries of lists which match nothing.

#include "command/sources/pgoutput/check.h"
#include "wal2json/edit_distance.h"

namespace wal2json::command::pgoutput {
namespace {

using Names = std::vector<std::string>;

// Each comparison reads every name, so a long list of mistakes gets a suggestion for its first
// ones.
class EntryCheck {
 public:
  EntryCheck(const Filters& filters, Tell tell) : filters_(filters), tell_(tell) {}

  // `unknown` are the tables whose columns have not been read, since they are not sent.
  void check(const char* option, const PatternSet& list, const std::vector<Names>& names,
             const std::vector<Names>& unknown, bool may_fail) {
    std::vector<bool> has_match(list.entries().size());
    for (const Names& name : names) {
      const std::vector<std::string_view> parts(name.begin(), name.end());
      list.any_match(parts, filters_.character_length,
                     [&](size_t place) { return has_match[place] = true, false; });
    }
    for (size_t place = 0; place < has_match.size(); ++place) {
      const PatternSet::Entry& entry = list.entries()[place];
      const auto is_for = [&](const Names& name) { return matches(entry.pattern, name, false); };
      if (!has_match[place] && std::ranges::none_of(unknown, is_for))
        report_unmatched(option, entry, names, may_fail);
    }
  }

  int errors() const { return errors_; }

 private:
  bool matches(const QualifiedPattern& pattern, const Names& name, bool ignores_case) const {
    for (size_t part = 0; part < name.size(); ++part) {
      NamePattern each = pattern[part];
      if (ignores_case) std::ranges::transform(each.runs, each.runs.begin(), lower_case);
      if (!each.matches(ignores_case ? lower_case(name[part]) : name[part],
                        filters_.character_length))
        return false;
    }
    return true;
  }

  // A wildcard may well be meant for what is yet to be made, unless it misses a name only by its
  // case. If that was meant to withhold, the stream would leak.
  void report_unmatched(const char* option, const PatternSet::Entry& entry,
                        const std::vector<Names>& names, bool may_fail) {
    const auto differs_in_case = [&](const Names& name) {
      return matches(entry.pattern, name, true);
    };
    const bool is_error =
        (may_fail && std::ranges::all_of(entry.pattern, &NamePattern::is_literal)) ||
        std::ranges::any_of(names, differs_in_case);
    errors_ += is_error ? 1 : 0;
    tell_(
        is_error ? "error" : "warning",
        fmt::format("{0}: entry {1} of {2} matches no {3}", entry.text, in_quotes(entry.text),
                    in_quotes(option),
                    entry.pattern.size() > 2 ? "column" : "table that is sent under its own name"),
        suggestion(entry, names));
  }

  std::string suggestion(const PatternSet::Entry& entry, const std::vector<Names>& names) {
    constexpr size_t kLongerThanAnyName = 200;
    if (names.empty() || ++suggestions_ > kMaxWarnings) return "Correct the entry, or take it out.";
    const auto dotted = [](const Names& name) { return fmt::to_string(fmt::join(name, ".")); };
    const Names& nearest = *std::ranges::min_element(names, {}, [&](const Names& name) {
      return edit_distance(entry.text.substr(0, kLongerThanAnyName), dotted(name));
    });
    return fmt::format("The nearest name is {}. Names are case-sensitive.",
                       mended(dotted(nearest)));
  }

  const Filters& filters_;
  Tell* tell_;
  int errors_ = 0;
  size_t suggestions_ = 0;
};

}  // namespace

// An entry that still withholds something under an earlier name is no mistake.
int check_list_entries(Context& context, Tell tell) {
  const Options& options = context.setup.options;
  const Filters& filters = options.filters;
  const Catalog& catalog = context.watch.latest();
  std::vector<Names> tables;
  std::vector<Names> columns;
  std::vector<Names> unread;
  for (const auto& [oid, table] : catalog.tables()) {
    const bool is_sent_as_root = options.partition_root || !table->published.actions.empty();
    const bool has_rows_by_name = table->is_partitioned
                                      ? is_sent_as_root && !table->is_partition
                                      : !table->is_partition || !options.partition_root;
    const bool has_listed_leaves =
        table->is_partitioned && std::ranges::all_of(catalog.leaves(oid), [&](Oid leaf) {
          return catalog.find(leaf)->sent_as != 0;
        });
    if (table->is_logged && (has_rows_by_name || has_listed_leaves))
      tables.push_back({table->schema, table->name});
    if (!table->is_detailed) unread.push_back({table->schema, table->name});
    for (const ColumnFacts& column : table->columns) {
      if (filters.has_column_lists()) columns.push_back({table->schema, table->name, column.name});
    }
  }
  EntryCheck check(filters, tell);
  if (filters.added_tables) check.check("add-tables", *filters.added_tables, tables, {}, true);
  for (const GivenPin& pin : context.policy.pins()) {
    pin.column.empty() ? tables.push_back({pin.schema, pin.table})
                       : columns.push_back({pin.schema, pin.table, pin.column});
  }
  check.check("filter-tables", filters.filtered_tables, tables, {}, false);
  for (const auto [option, list] : filters.column_lists())
    check.check(option, *list, columns, unread, true);
  return check.errors();
}

}  // namespace wal2json::command::pgoutput
