#include "command/sources/pgoutput/bounds.h"

namespace wal2json::command::pgoutput {
namespace {

using Values = std::vector<std::string_view>;

// The lists in a bound's parentheses: one after IN, and two after FROM.
std::vector<Values> lists_in(std::string_view bound) {
  std::vector<Values> lists;
  size_t start = 0;
  bool is_quoted = false;
  for (size_t place = 0; place < bound.size(); ++place) {
    const char byte = bound[place];
    is_quoted ^= byte == '\'';
    if (is_quoted || (byte != '(' && byte != ',' && byte != ')')) continue;
    if (byte == '(') {
      lists.emplace_back();
    } else if (!lists.empty()) {
      lists.back().push_back(trim(bound.substr(start, place - start)));
    }
    start = place + 1;
  }
  return lists;
}

std::string among(const std::string& column, Values values) {
  const bool has_null = std::erase(values, "NULL") > 0;
  if (values.empty()) return column + " IS NULL";
  return fmt::format("({0} {1} {0} IN ({2}))", column, has_null ? "IS NULL OR" : "IS NOT NULL AND",
                     fmt::join(values, ", "));
}

// From the first MINVALUE or MAXVALUE on, the columns do not count.
void add_end(std::string& condition, const std::vector<std::string>& columns, const Values& end,
             const char* sign, const char* sign_past_maximum) {
  std::string names;
  std::string values;
  for (size_t place = 0; place < std::min(end.size(), columns.size()); ++place) {
    if (end[place] == "MAXVALUE") sign = sign_past_maximum;
    if (end[place] == "MAXVALUE" || end[place] == "MINVALUE") break;
    add_item(names, columns[place], ", ");
    add_item(values, end[place], ", ");
  }
  if (!names.empty())
    add_item(condition, fmt::format("({}) {} ({})", names, sign, values), " AND ");
}

bool add_terms(std::string& condition, const Facts& partition, const Facts& parent) {
  const std::string bound = partition.bound.value_or("");
  const std::vector<Values> lists = lists_in(bound);
  std::vector<std::string> columns;
  for (const int number : parent.partition_key) {
    if (parent.column(number) == nullptr || !parent.has_plain_partition_key) return false;
    columns.push_back(in_quotes(parent.column(number)->name));
  }
  if (bound.starts_with("FOR VALUES IN") && lists.size() == 1 && columns.size() == 1) {
    add_item(condition, among(columns.front(), lists.front()), " AND ");
    return true;
  }
  if (!bound.starts_with("FOR VALUES FROM") || lists.size() != 2) return false;
  for (const std::string& column : columns) add_item(condition, column + " IS NOT NULL", " AND ");
  add_end(condition, columns, lists[0], ">=", ">");
  add_end(condition, columns, lists[1], "<", "<=");
  return true;
}

}  // namespace

bool may_show_bound(const Catalog& catalog, const Facts& partition) {
  const auto is_kept_back = [](const ColumnFacts& column) {
    return column.treatment != Treatment::kSend && column.treatment != Treatment::kAbsent;
  };
  if (std::ranges::none_of(partition.columns, is_kept_back)) return true;
  for (const Facts* ancestor : catalog.ancestry(partition)) {
    for (const int number : ancestor->partition_key) {
      const ColumnFacts* column = ancestor->column(number);  // an expression may read any
      const ColumnFacts* own = column != nullptr ? partition.column(column->name) : nullptr;
      if (own == nullptr || is_kept_back(*own)) return false;
    }
  }
  return true;
}

// Beside a default partition that is partitioned, the server can misplace rows: see the plugin's
// partition_bound.cpp.
std::optional<std::string> condition_of(const Catalog& catalog, const Facts& partition) {
  const std::vector<const Facts*> ancestry = catalog.ancestry(partition);
  std::string condition;
  for (size_t level = 1; level < ancestry.size(); ++level) {
    const Facts& parent = *ancestry[level];
    const Facts* fallback = catalog.find(parent.default_partition);
    const bool may_misplace_rows =
        parent.default_partition != 0 && (fallback == nullptr || fallback->is_partitioned);
    if (may_misplace_rows || !add_terms(condition, *ancestry[level - 1], parent)) break;
    if (parent.oid == partition.sent_as) return condition;
  }
  return std::nullopt;
}

}  // namespace wal2json::command::pgoutput
