// The option table, its single values and its hints.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "support/paths.h"
#include "unit/parsing.h"
#include "wal2json/options/option_table.h"

namespace wal2json::test {
namespace {

using Kind = OptionError::Kind;
using testing::HasSubstr;
using testing::StartsWith;

std::string hint_for(const std::string& name) {
  return refusal({{name, "on"}}).notice.hint;
}

size_t split_size(const std::string& value) {
  return parse({{"split-size", value}}).split_size;
}

// The formats that each row of the tables under "Reference" gives for its option.
std::map<std::string, std::string> documented_formats() {
  const std::string page = read_file(source_dir() / "docs/plugin/options.md");
  const size_t start = page.find("## Reference");
  std::istringstream lines(page.substr(start, page.find("\n## ", start) - start));
  std::map<std::string, std::string> formats;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("| `")) continue;
    std::istringstream row(line);
    std::vector<std::string> cells;
    for (std::string cell; std::getline(row, cell, '|');) cells.push_back(cell);
    std::erase_if(cells.at(1), [](char byte) { return byte == ' ' || byte == '`'; });
    std::erase_if(cells.at(3), [](char byte) { return byte < '0' || byte > '9'; });
    formats[cells[1]] = cells[3];
  }
  return formats;
}

TEST(OptionTable, IsDocumentedInFull) {
  std::map<std::string, std::string> formats;
  for (const OptionSpec& spec : option_table()) {
    std::string& accepting = formats[std::string(spec.name)];
    for (int version = 1; version <= kNewestFormat; ++version) {
      if (spec.accepted_by(version)) accepting += std::to_string(version);
    }
  }
  formats.at("include-unchanged-toast") = "";  // known to every format, and refused by all
  EXPECT_THAT(documented_formats(), testing::ContainerEq(formats));
}

TEST(OptionTable, AFormatThatRefusesAnOptionSaysWhatToDo) {
  for (const OptionSpec& spec : option_table()) {
    for (int version = 1; version <= kNewestFormat; ++version) {
      if (spec.accepted_by(version)) continue;
      const std::string name(spec.name);
      const std::string format = std::to_string(version);
      const Notice notice = refusal({{name, "on"}, {"format-version", format}}).notice;
      EXPECT_EQ(notice.message, "option \"" + name + "\" does not apply to format " + format);
      EXPECT_NE(notice.hint, "") << name;
    }
  }
}

TEST(OptionNames, AnUnknownOneIsShownWithItsValue) {
  const OptionError error = refusal({{"include-xid", "1"}});
  EXPECT_EQ(error.kind, Kind::kInvalidValue);
  EXPECT_EQ(error.notice.message, R"(option "include-xid" = "1" is unknown)");
  EXPECT_EQ(refusal({{"x"}}).notice.message, R"m(option "x" = "(null)" is unknown)m");
}

TEST(OptionNames, TheHintUndoesCommonSlips) {
  for (const OptionSpec& spec : option_table()) {
    const std::string name(spec.name);
    std::string shouted = name;
    for (char& byte : shouted) byte = byte == '-' ? '_' : static_cast<char>(byte - 'a' + 'A');
    for (const std::string& typed : {shouted, name.substr(1), name + "s", " " + name}) {
      EXPECT_EQ(hint_for(typed), "The nearest option is \"" + name + "\".");
    }
  }
}

TEST(OptionNames, TheHintForAGuessSharesItsWords) {
  for (const auto& [typed, meant] : {std::pair{"format", "format-version"},
                                     {"version", "format-version"},
                                     {"exclude-columns", "filter-columns"},
                                     {"tables", "add-tables"},
                                     {"skip-empty-xacts", "include-empty-transaction"}}) {
    EXPECT_EQ(hint_for(typed), "The nearest option is \"" + std::string(meant) + "\".");
  }
}

TEST(OptionNames, EvenAnEmptyOrHugeOneGetsAHint) {
  EXPECT_THAT(hint_for(""), StartsWith("The nearest option"));
  EXPECT_THAT(hint_for("pretty-print" + std::string(1 << 20, ' ')), HasSubstr("pretty-print"));
}

TEST(OptionNames, TheDeprecatedOneIsRefusedWhateverItsValue) {
  const OptionError error = refusal({{"include-unchanged-toast", "off"}});
  EXPECT_EQ(error.kind, Kind::kInvalidName);
  EXPECT_EQ(error.notice.message, R"(parameter "include-unchanged-toast" was deprecated)");
}

TEST(OptionValues, ABooleanWithNoValueIsOn) {
  EXPECT_FALSE(parse({}).include_xids);
  EXPECT_TRUE(parse({{"include-xids"}}).include_xids);
}

TEST(OptionValues, ABooleanMayHaveSpacesAroundIt) {
  EXPECT_FALSE(parse({{"include-types", " off\n"}}).include_types);
  EXPECT_EQ(refusal({{"include-types", " o n"}}).notice.message,
            R"(could not parse value " o n" for parameter "include-types")");
}

TEST(OptionValues, SizesTakeUnitsInAnyCase) {
  EXPECT_EQ(split_size("100b"), 100);
  EXPECT_EQ(split_size("64KB"), 64 << 10);
  EXPECT_EQ(split_size(" 64 mb "), 64 << 20);
  EXPECT_EQ(split_size("1Gb"), 1 << 30);
  EXPECT_EQ(split_size("1M"), 1 << 20);
  EXPECT_EQ(split_size("1.5 MiB"), 3 << 19);
  EXPECT_EQ(split_size("0"), 0);
  EXPECT_EQ(split_size("Off"), 0);
}

TEST(OptionValues, SizesHaveBounds) {
  for (const char* value : {"-1", "1025MB", "", "big"}) {
    EXPECT_THAT(refusal({{"split-size", value}}).notice.hint, HasSubstr("at most 1GB"));
  }
  EXPECT_THAT(refusal({{"split-size"}}).notice.hint, HasSubstr("at most 1GB"));
}

TEST(OptionValues, MissingIdentityIsOneOfThreeWords) {
  EXPECT_EQ(parse({{"missing-identity", " Error "}}).missing_identity, MissingIdentity::kError);
  EXPECT_EQ(parse({{"missing-identity", "emit"}}).missing_identity, MissingIdentity::kEmit);
  EXPECT_EQ(refusal({{"missing-identity", "skip"}}).notice.hint, "Use warn, error or emit.");
}

TEST(OptionValues, TheLastOneWins) {
  const Options options = parse({{"pretty-print", "on"},
                                 {"pretty-print", "off"},
                                 {"add-tables", "s.a"},
                                 {"add-tables", "s.b"},
                                 {"actions", "insert"},
                                 {"actions", "delete"}});
  EXPECT_FALSE(options.pretty_print);
  EXPECT_FALSE(options.filters.selects_table("s", "a"));
  EXPECT_TRUE(options.filters.selects_table("s", "b"));
  EXPECT_FALSE(options.filters.actions.contains(Action::kInsert));
}

TEST(OptionValues, OtherListsAddUp) {
  const Filters filters = parse({{"filter-tables", "s.a"},
                                 {"filter-tables", "s.b"},
                                 {"add-msg-prefixes", "a"},
                                 {"add-msg-prefixes", "b"},
                                 {"filter-origins", "1"},
                                 {"filter-origins", "2"}})
                              .filters;
  EXPECT_FALSE(filters.selects_table("s", "a") || filters.selects_table("s", "b"));
  EXPECT_TRUE(filters.selects_prefix("a") && filters.selects_prefix("b"));
  EXPECT_EQ(filters.filtered_origins.count(), 2);
}

TEST(OptionValues, TheFirstMistakeIsReported) {
  EXPECT_THAT(refusal({{"include-pk", "x"}, {"format-version", "4"}}).notice.message,
              HasSubstr("include-pk"));
}

TEST(FormatVersion, IsOneByDefaultAndTwoWithNoValue) {
  EXPECT_EQ(parse({}).format_version, 1);
  EXPECT_EQ(parse({{"format-version"}}).format_version, 2);
}

TEST(FormatVersion, OutOfRangeIsNotSupported) {
  const OptionError error = refusal({{"format-version", "4"}});
  EXPECT_EQ(error.kind, Kind::kNotSupported);
  EXPECT_EQ(error.notice.message,
            "client sent format_version=4 but we only support format 3 or lower");
  EXPECT_EQ(refusal({{"format-version", "0"}}).notice.message,
            "client sent format_version=0 but we only support format 1 or higher");
}

TEST(FormatVersion, ItsDefaultsYieldToOptionsOnEitherSideOfIt) {
  const Argument format{"format-version", "3"};
  const Argument empty{"include-empty-transaction", "on"};
  EXPECT_FALSE(parse({format}).include_empty_transaction);
  EXPECT_TRUE(parse({format, empty}).include_empty_transaction);
  EXPECT_TRUE(parse({empty, format}).include_empty_transaction);
}

}  // namespace
}  // namespace wal2json::test
