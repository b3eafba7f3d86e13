// The list parsers. Any text is read or refused with a reason, and any name can be written.

#include <fnmatch.h>

#include <array>
#include <functional>

#include "fuzz.h"
#include "wal2json/options/list_parsers.h"
#include "wal2json/text.h"

namespace wal2json::fuzz {
namespace {

constexpr size_t kLongestName = 63;

int one_byte(const char*) {
  return 1;
}

Argument list(std::string_view text) {
  return {"list", std::string(text)};
}

bool accepted(const std::function<void()>& parse) {
  try {
    parse();
    return true;
  } catch (const OptionError& error) {
    REQUIRE(error.notice.message.find("\"list\"") != std::string::npos);
    REQUIRE(!error.notice.hint.empty());
    return false;
  }
}

void check_any_text(std::string_view text) {
  Filters filters{.character_length = one_byte};
  std::vector<Notice> warnings;
  accepted([&] { parse_actions(list(text)); });
  accepted([&] { add_origins(filters, list(text), warnings); });
  REQUIRE(!filters.filtered_origins[0]);
  accepted([&] { add_prefixes(filters.added_prefixes, list(text)); });
  REQUIRE(!filters.added_prefixes.contains(""));
  accepted([&] { REQUIRE(!parse_publications(list(text)).empty()); });
  accepted([&] { add_pins(filters.pins.emplace(), list(text)); });
  Options options;
  accepted([&] { add_tables(filters.filtered_tables, options, list(text), {}); });
  if (!accepted([&] { add_columns(filters.filtered_columns, options, list(text), {}); })) return;
  for (const auto& [entry, names] : filters.filtered_columns.entries()) {
    if (std::ranges::all_of(names, [](const NamePattern& name) {
          return name.is_literal() && name.runs[0].size() <= kLongestName;
        })) {
      const std::array<std::string_view, 3> column{names[0].runs[0], names[1].runs[0],
                                                   names[2].runs[0]};
      REQUIRE(filters.filtered_columns.matches(column, filters.character_length));
    }
  }
}

std::string escaped(std::string_view name, std::string_view special) {
  std::string result;
  for (const char byte : name) {
    if (is_space(byte) || special.find(byte) != std::string_view::npos) result += '\\';
    result += byte;
  }
  return result;
}

std::string sql_quoted(std::string_view name) {
  std::string result = "\"";
  for (const char byte : name) result.append(byte == '"' ? 2 : 1, byte);
  return result + '"';
}

bool selects(const std::string& entries, std::string_view schema, std::string_view table) {
  PatternSet tables;
  Options options;
  add_tables(tables, options, list(entries), {});
  return tables.matches(std::array{schema, table}, one_byte);
}

void check_spellings(const std::string& schema, const std::string& table) {
  constexpr std::string_view kSpecial = R"(\,.*")";
  for (const std::string& entry : {sql_quoted(schema) + '.' + sql_quoted(table),
                                   escaped(schema, kSpecial) + '.' + escaped(table, kSpecial)}) {
    REQUIRE(selects(entry, schema, table));
    REQUIRE(selects(" a.b , " + entry + "\n,c.d ", schema, table));
    REQUIRE(!selects(entry, schema, table + 'x'));
    REQUIRE(selects(entry, table, schema) == (schema == table));
  }
  REQUIRE(parse_publications(list(sql_quoted(table))) == std::vector{table});
}

void check_wildcards(const std::string& pattern, const std::string& name) {
  const bool expected = fnmatch(escaped(pattern, R"(\?[)").c_str(), name.c_str(), 0) == 0;
  REQUIRE(selects("s." + escaped(pattern, R"(\,.")"), "s", name) == expected);
}

}  // namespace

void check(std::string_view input) {
  const std::string_view text = up_to_nul(input);
  check_any_text(text);

  const std::string first(text.substr(0, std::min(text.size() / 2, kLongestName)));
  const std::string second(text.substr(first.size(), kLongestName));
  if (first.empty()) return;
  check_spellings(first, second);
  check_wildcards(first, second);
}

}  // namespace wal2json::fuzz
