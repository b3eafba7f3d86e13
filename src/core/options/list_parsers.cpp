#include "wal2json/options/list_parsers.h"

#include <algorithm>
#include <cstdlib>

#include "wal2json/options/list_reader.h"
#include "wal2json/options/value_parsers.h"
#include "wal2json/text.h"

namespace wal2json {
namespace {

constexpr const char* kTableHint =
    "Write schema.table, such as public.orders, or *.orders for any schema. Put a name in double "
    "quotes, or a backslash before each space, comma, dot or asterisk in it.";
constexpr const char* kColumnHint =
    "Write schema.table.column, such as public.users.ssn, or *.*.ssn for any table. Put a name in "
    "double quotes, or a backslash before each space, comma, dot or asterisk in it.";
constexpr const char* kPinHint =
    "Give each entry just as it was reported: OID:schema.table, or "
    "OID.ATTNUM:schema.table.column.";

void warn(std::vector<Notice>& warnings, const Argument& argument, std::string_view entry,
          std::string_view problem, std::string hint) {
  if (warnings.size() == kMaxWarnings) return;
  warnings.push_back({.message = "entry " + in_quotes(entry) + " of parameter " +
                                 in_quotes(argument.name) + " " + std::string(problem),
                      .hint = std::move(hint)});
}

void refuse_if_empty(const ListReader& list) {
  if (list.entry().empty()) throw list.malformed("is empty", "Remove the extra comma.");
}

bool has_empty_name(const QualifiedPattern& pattern) {
  return std::ranges::any_of(
      pattern, [](const NamePattern& name) { return name.is_literal() && name.runs[0].empty(); });
}

std::string stray_mark_problem(const ListReader& list) {
  return "has " + std::string(list.stray_mark()) + " that counts as part of a name";
}

// Only what could not be written otherwise is unescaped: other backslashes are part of the prefix.
std::string without_separator_escapes(std::string_view word) {
  std::string prefix;
  for (size_t index = 0; index < word.size(); ++index) {
    if (word[index] == '\\') {
      ++index;
      if (word[index] != ',' && !is_space(word[index])) prefix += '\\';
    }
    prefix += word[index];
  }
  return prefix;
}

// Reads what comes before the colon.
GivenPin pinned_object(ListReader& list) {
  constexpr uint32_t kMostColumns = 1600;
  const std::optional<uint32_t> table = list.positive_number();
  const bool is_of_column = list.take('.');
  const std::optional<uint32_t> column = is_of_column ? list.positive_number() : 0;
  if (!table || !column || *column > kMostColumns || !list.take(':')) {
    throw list.malformed("does not start with the numbers of a table or a column", kPinHint);
  }
  return {.table_oid = *table, .column_number = static_cast<int16_t>(*column)};
}

}  // namespace

ActionSet parse_actions(const Argument& argument) {
  ActionSet actions;
  std::optional<std::string_view> unknown;  // a malformed list is reported first
  for (ListReader list(argument); list.next();) {
    const std::string_view word = list.word();
    refuse_if_empty(list);
    const auto* name = std::ranges::find_if(
        kActionNames, [&](std::string_view name) { return equal_ignoring_case(name, word); });
    if (name != kActionNames.end()) {
      actions.add(static_cast<Action>(name - kActionNames.begin()));
    } else if (!unknown) {
      unknown = word;
    }
  }
  if (!unknown) return actions;
  throw unparsable(OptionError::Kind::kInvalidValue, argument, *unknown, "",
                   "The actions are insert, update, delete and truncate, without quotes.");
}

std::vector<std::string> parse_publications(const Argument& argument) {
  std::vector<std::string> names;
  for (ListReader list(argument); list.next();) {
    names.push_back(list.sql_name());
    refuse_if_empty(list);
  }
  if (names.empty()) {
    throw unparsable(OptionError::Kind::kInvalidName, argument, argument.value.value_or(""), "",
                     "Name at least one publication.");
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

void add_tables(PatternSet& tables, Options& options, const Argument& argument,
                const ServerSyntax& syntax) {
  std::vector<Notice>& warnings = options.warnings;
  for (ListReader list(argument); list.next();) {
    QualifiedPattern pattern = list.qualified_pattern(2);
    refuse_if_empty(list);
    if (pattern.size() < 2) {
      if (!syntax.collects_short_entries) throw list.malformed("has no schema", kTableHint);
      options.short_entries.push_back({argument.name, {std::string(list.entry()), pattern}, false});
      continue;
    }
    if (has_empty_name(pattern)) {
      warn(warnings, argument, list.entry(), "has an empty name and matches nothing", kTableHint);
    } else if (!list.stray_mark().empty()) {
      warn(warnings, argument, list.entry(), stray_mark_problem(list), kTableHint);
    }
    tables.add({std::string(list.entry()), std::move(pattern)});
  }
}

// A mistake here would let a secret out, so what is only a warning for a table is an error.
void add_columns(PatternSet& columns, Options& options, const Argument& argument,
                 const ServerSyntax& syntax) {
  for (ListReader list(argument); list.next();) {
    QualifiedPattern pattern = list.qualified_pattern(3);
    refuse_if_empty(list);
    if (!list.stray_mark().empty()) throw list.malformed(stray_mark_problem(list), kColumnHint);
    if (pattern.size() < 3 && syntax.collects_short_entries) {
      options.short_entries.push_back({argument.name, {std::string(list.entry()), pattern}, true});
      continue;
    }
    if (pattern.size() < 3 || list.has_extra_dot())
      throw list.malformed("does not have three names", kColumnHint);
    if (has_empty_name(pattern)) throw list.malformed("has an empty name", kColumnHint);
    columns.add({std::string(list.entry()), std::move(pattern)});
  }
}

void add_pins(std::vector<GivenPin>& pins, const Argument& argument) {
  for (ListReader list(argument, ListReader::Escapes::kAlsoHex); list.next();) {
    GivenPin pin = pinned_object(list);
    const size_t parts = pin.column_number != 0 ? 3 : 2;
    QualifiedPattern names = list.qualified_pattern(parts);
    if (names.size() < parts || list.has_extra_dot() || has_empty_name(names)) {
      throw list.malformed(parts == 3 ? "does not have three names" : "does not have two names",
                           kPinHint);
    }
    if (!std::ranges::all_of(names, &NamePattern::is_literal)) {
      throw list.malformed("has a wildcard", kPinHint);
    }
    if (!list.stray_mark().empty()) throw list.malformed(stray_mark_problem(list), kPinHint);
    pin.schema = std::move(names[0].runs[0]);
    pin.table = std::move(names[1].runs[0]);
    if (parts == 3) pin.column = std::move(names[2].runs[0]);
    pins.push_back(std::move(pin));
  }
}

void add_snapshots(Snapshots& snapshots, const Argument& argument) {
  for (ListReader list(argument); list.next();) {
    const std::string text = list.sql_name();  // as cut from a record, it may still have its quotes
    refuse_if_empty(list);
    auto parsed = ParsedToken::parse(text);
    if (const auto* fault = std::get_if<ParsedToken::Fault>(&parsed)) {
      throw *fault == ParsedToken::Fault::kTooNew
          ? list.malformed("is a token from a later release", "Upgrade wal2json on this server.")
          : list.malformed("is damaged, or is not a token",
                           "Give each token just as wal2json_snapshot gave it.");
    }
    snapshots.add(std::get<ParsedToken>(std::move(parsed)));
  }
}

void add_prefixes(StringSet& prefixes, const Argument& argument) {
  for (ListReader list(argument); list.next();) {
    const std::string_view word = list.word();
    refuse_if_empty(list);
    // As in the original wal2json, an entry also matches a prefix that is spelled exactly like it.
    prefixes.emplace(word);
    prefixes.insert(without_separator_escapes(word));
  }
}

void add_origins(Filters& filters, const Argument& argument, std::vector<Notice>& warnings) {
  for (ListReader list(argument); list.next();) {
    const std::string word(list.word());
    // As in the original wal2json, an entry means the number that it starts with, cut to an int.
    char* end = nullptr;
    const long number = std::strtol(word.c_str(), &end, 10);
    const auto id = static_cast<int>(number);
    const bool matches = id > 0 && id <= UINT16_MAX;
    if (matches) filters.filtered_origins.set(static_cast<size_t>(id));
    if (*end != '\0' || number < 0 || number > UINT16_MAX) {
      warn(warnings, argument, word,
           matches ? "is not an origin id and is read as " + std::to_string(id)
                   : "is not an origin id and matches nothing",
           "Use the numbers in pg_replication_origin.roident.");
    }
  }
}

}  // namespace wal2json
