// The options whose value is a list, from their text to what they select.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/random.h"
#include "support/text.h"
#include "unit/parsing.h"
#include "wal2json/options/list_reader.h"

namespace wal2json::test {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using Strings = std::vector<std::string>;

Filters filters(const std::string& option, const std::string& list) {
  return parse({{option, list}}).filters;
}

bool selects(const std::string& list, std::string_view schema, std::string_view table) {
  return filters("add-tables", list).selects_table(schema, table);
}

std::string problem(const std::string& option, const std::string& list) {
  return refusal({{option, list}}).notice.detail;
}

Strings warnings(const std::string& option, const std::string& list) {
  Strings messages;
  for (const Notice& each : parse({{option, list}}).warnings) messages.push_back(each.message);
  return messages;
}

std::string random_text(Random& random, size_t shortest, size_t longest) {
  std::string text;
  for (size_t left = random.between(shortest, longest); left > 0; --left) {
    text += random.pick({"a", "B", "é", ".", ",", "*", "\\", "\"", "'", " ", "\t", "\n"});
  }
  return text;
}

std::string sql_quoted(const std::string& name) {
  std::string text = "\"";
  for (const char byte : name) text.append(byte == '"' ? 2 : 1, byte);
  return text + '"';
}

std::string random_spelling(Random& random, const std::string& name) {
  return random.one_in(2) ? sql_quoted(name) : backslashed(name, ".,*\\\" \t\n");
}

std::string random_list(Random& random, Strings entries) {
  const auto space = [&] { return random.pick<std::string>({"", "", " ", "\n\t "}); };
  for (std::string& entry : entries) entry.insert(0, space()).append(space());
  return join(entries, ",");
}

std::string repeated(const std::string& entry, size_t count) {
  return join(Strings(count, entry), ",");
}

std::vector<Strings> read_names(const std::string& text, size_t parts) {
  const Argument argument{"list", text};
  std::vector<Strings> entries;
  for (ListReader list(argument); list.next();) {
    Strings& names = entries.emplace_back();
    for (const NamePattern& name : list.qualified_pattern(parts)) {
      names.push_back(join(name.runs, "<any>"));
    }
  }
  return entries;
}

bool withholds(const Filters& filters, std::string_view schema, std::string_view table,
               std::string_view column) {
  return filters.filtered_columns.matches(std::array{schema, table, column}, utf8_length);
}

TEST(Lists, AnyNamesSurviveEitherWayOfQuoting) {
  Random random;
  for (int round = 0; round < 2000 * effort(); ++round) {
    const auto parts = random.between<size_t>(2, 3);
    std::vector<Strings> entries(random.below(5), Strings(parts));
    Strings spelled;
    for (Strings& names : entries) {
      Strings spellings;
      for (std::string& name : names) {
        name = random_text(random, 1, 6);
        spellings.push_back(random_spelling(random, name));
      }
      spelled.push_back(join(spellings, "."));
    }
    const std::string text = random_list(random, spelled);
    ASSERT_EQ(read_names(text, parts), entries) << text;
  }
}

TEST(Lists, AnyTextIsReadOrRefusedWithItsCause) {
  Random random;
  for (const char* option : {"actions", "add-tables", "filter-columns", "publication-names",
                             "add-msg-prefixes", "filter-origins"}) {
    int refused = 0;
    for (int round = 0; round < 500 * effort(); ++round) {
      try {
        parse({{option, random_text(random, 0, 10)}});
      } catch (const OptionError& error) {
        ++refused;
        ASSERT_THAT(error.notice.message, EndsWith("for parameter " + sql_quoted(option)));
        ASSERT_NE(error.notice.hint, "");
      }
    }
    EXPECT_GT(refused, 0) << option;
  }
}

TEST(Lists, AnErrorShowsTheListAndTheEntry) {
  const OptionError error = refusal({{"filter-tables", "a.b, orders , c.d"}});
  EXPECT_EQ(error.kind, OptionError::Kind::kInvalidName);
  EXPECT_EQ(error.notice.message,
            R"(could not parse value "a.b, orders , c.d" for parameter "filter-tables")");
  EXPECT_EQ(error.notice.detail, R"(Entry 2, "orders", has no schema.)");
  EXPECT_THAT(error.notice.hint, HasSubstr("schema.table"));
}

TEST(Lists, MalformedEntriesAreRefused) {
  EXPECT_EQ(problem("add-tables", "a.b,"), R"(Entry 2, "", is empty.)");
  EXPECT_EQ(problem("add-tables", " ,a.b"), R"(Entry 1, "", is empty.)");
  EXPECT_EQ(problem("add-tables", "a.b c, d.e"), R"(Entry 1, "a.b c", has white space inside it.)");
  EXPECT_EQ(problem("add-tables", R"(a\.b)"), R"(Entry 1, "a\.b", has no schema.)");
  for (const char* option : {"actions", "add-tables", "filter-tables", "filter-columns",
                             "publication-names", "filter-msg-prefixes", "filter-origins"}) {
    EXPECT_EQ(problem(option, R"(a.b\)"), R"(Entry 1, "a.b\", ends in a lone backslash.)");
  }
}

TEST(Lists, HaveALimit) {
  EXPECT_TRUE(filters("filter-origins", repeated("1", kMaxListEntries)).filtered_origins[1]);
  const OptionError error = refusal({{"filter-origins", repeated("1", kMaxListEntries + 1)}});
  EXPECT_EQ(error.kind, OptionError::Kind::kLimitExceeded);
  EXPECT_EQ(error.notice.message, R"(parameter "filter-origins" has more than 1000000 entries)");
}

TEST(TableLists, AreCaseSensitive) {
  EXPECT_TRUE(selects("public.Orders", "public", "Orders"));
  EXPECT_FALSE(selects("public.Orders", "public", "orders"));
}

TEST(TableLists, LaterDotsBelongToTheTable) {
  EXPECT_TRUE(selects("a.b.c", "a", "b.c"));
  EXPECT_FALSE(selects("a.b.c", "a.b", "c"));
}

TEST(TableLists, AnEscapedOrQuotedAsteriskIsPlain) {
  EXPECT_TRUE(selects("s.a*", "s", "ab"));
  for (const char* list : {R"(s.a\*)", R"(s."a*")"}) {
    EXPECT_TRUE(selects(list, "s", "a*"));
    EXPECT_FALSE(selects(list, "s", "ab"));
  }
}

TEST(TableLists, QuotesCountOnlyAroundAWholeName) {
  EXPECT_TRUE(selects(R"(s.a"b")", "s", R"(a"b")"));
  EXPECT_TRUE(selects(R"(s."a"b)", "s", R"("a"b)"));
  EXPECT_TRUE(selects(R"(s."a)", "s", R"("a)"));
}

TEST(TableLists, AnEmptyListSelectsNothing) {
  EXPECT_FALSE(selects("", "s", "t"));
  EXPECT_FALSE(selects(" ", "s", "t"));
  EXPECT_TRUE(filters("filter-tables", "").selects_table("s", "t"));
}

TEST(TableLists, ExclusionWins) {
  const Filters both = parse({{"filter-tables", "*.t"}, {"add-tables", "s.t, s.u"}}).filters;
  EXPECT_FALSE(both.selects_table("s", "t"));
  EXPECT_TRUE(both.selects_table("s", "u"));
}

TEST(TableLists, LikelyMistakesGetAWarning) {
  EXPECT_THAT(warnings("add-tables", R"(s.t, "S"."T", *.*)"), IsEmpty());
  EXPECT_THAT(warnings("add-tables", R"(s., .t, "s.t", 's.t')"),
              ElementsAre(HasSubstr(R"("s." of parameter "add-tables" has an empty name)"),
                          HasSubstr(R"(".t" of parameter "add-tables" has an empty name)"),
                          HasSubstr(R"(""s.t"" of parameter "add-tables" has a quote)"),
                          HasSubstr(R"("'s.t'" of parameter "add-tables" has a quote)")));
  EXPECT_FALSE(selects("s., .t", "s", "t"));
  EXPECT_THAT(warnings("add-tables", repeated("s.", 500)), SizeIs(100));
}

TEST(Lists, StrayMarksAreNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"'s.t.c, s.u.c'", "a quote"},
      {R"("s.t.c, s.u.c")", "a quote"},
      {"s.'t'.c", "a quote"},
      {"‘s.t.c’", "a quote"},
      {"{s.t.c,s.u.c}", "a bracket"},
      {R"(["s.t.c", "s.u.c"])", "a bracket"},
      {"s.t.c;s.u.c", "a semicolon"},
      {"s.t.c;", "a semicolon"},
      {"s.t.c,\u00A0s.u.c", "a no-break space"},
      {"\uFEFFs.t.c", "a byte order mark"}};
  for (const auto& [list, mark] : cases) {
    const std::string told = "has " + mark + " that counts as part of a name";
    EXPECT_THAT(problem("filter-columns", list), EndsWith(told + "."));
    EXPECT_THAT(warnings("filter-tables", list), testing::Contains(EndsWith(told)));
  }
  EXPECT_THAT(warnings("filter-tables", R"(s.it's, s.a[1], s.\'a\;, s."(a;")"), IsEmpty());
}

TEST(ColumnLists, EntriesAreKeptAsWrittenToBeChecked) {
  const Filters columns = filters("filter-columns", R"(*.*.ssn, s.t."A b")");
  EXPECT_TRUE(withholds(columns, "x", "y", "ssn"));
  EXPECT_TRUE(withholds(columns, "s", "t", "A b"));
  EXPECT_FALSE(withholds(columns, "s", "u", "A b"));
  const auto entries = columns.filtered_columns.entries();
  ASSERT_EQ(entries.size(), 2);
  EXPECT_EQ(entries[0].text, "*.*.ssn");
  EXPECT_EQ(entries[1].text, R"(s.t."A b")");
}

TEST(ColumnLists, LikelyMistakesAreErrors) {
  EXPECT_THAT(problem("filter-columns", "users.ssn"), EndsWith("does not have three names."));
  EXPECT_THAT(problem("filter-columns", "s..ssn"), EndsWith("has an empty name."));
  EXPECT_THAT(problem("filter-columns", "db.s.t.ssn"), EndsWith("does not have three names."));
  EXPECT_TRUE(withholds(filters("filter-columns", R"(s.t.a\.b)"), "s", "t", "a.b"));
}

TEST(ActionLists, IgnoreCaseAndSpaces) {
  const ActionSet actions = filters("actions", " INSERT , Truncate").actions;
  EXPECT_TRUE(actions.contains(Action::kInsert) && actions.contains(Action::kTruncate));
  EXPECT_FALSE(actions.contains(Action::kUpdate) || actions.contains(Action::kDelete));
  EXPECT_TRUE(filters("actions", "").actions.empty());
}

TEST(ActionLists, AnUnknownActionIsNamed) {
  EXPECT_EQ(refusal({{"actions", "insert, upsert"}}).notice.message,
            R"(could not parse value "upsert" for parameter "actions")");
}

TEST(PrefixLists, OnlySeparatorsAreUnescaped) {
  const Filters prefixes = filters("add-msg-prefixes", R"(a\,b, c\ d, e\f, g*)");
  for (const char* prefix : {"a,b", R"(a\,b)", "c d", R"(e\f)", "g*"}) {
    EXPECT_TRUE(prefixes.selects_prefix(prefix)) << prefix;
  }
  for (const char* prefix : {"a", "ef", "gh", "A,B", ""}) {
    EXPECT_FALSE(prefixes.selects_prefix(prefix)) << prefix;
  }
  EXPECT_TRUE(filters("add-msg-prefixes", "").selects_prefix("any"));
}

TEST(OriginLists, AnEntryMeansTheNumberItStartsWith) {
  const Options options = parse({{"filter-origins", "2, 65535, 1x, -1, 65536, name"}});
  const auto& origins = options.filters.filtered_origins;
  EXPECT_TRUE(origins[1] && origins[2] && origins[65535]);
  EXPECT_EQ(origins.count(), 3);
  EXPECT_THAT(options.warnings, SizeIs(4));
  EXPECT_THAT(warnings("filter-origins", "1x, name"),
              ElementsAre(EndsWith("is read as 1"), EndsWith("matches nothing")));
}

TEST(PublicationLists, AreReadAsInSql) {
  EXPECT_EQ(filters("publication-names", R"(Sales, "Big, ""One""", sales)").publications,
            (Strings{R"(Big, "One")", "sales"}));
  EXPECT_EQ(refusal({{"publication-names", " "}}).notice.hint, "Name at least one publication.");
}

TEST(Pins, AreGivenEvenIfThereAreNone) {
  EXPECT_FALSE(parse({}).filters.pins);
  EXPECT_THAT(filters("withheld-names", "").pins, testing::Optional(IsEmpty()));
}

TEST(Pins, AddUpAndAreQuotedAsOtherLists) {
  const Options options = parse({{"withheld-names", R"(4294967295:"a,b".t\*)"},
                                 {"withheld-names", R"( 7.1600:s.\xc3\xA9."\x41" )"}});
  EXPECT_THAT(*options.filters.pins,
              ElementsAre(testing::FieldsAre(4294967295, 0, "a,b", "t*", ""),
                          testing::FieldsAre(7, 1600, "s", "\xc3\xa9", "\\x41")));
  EXPECT_TRUE(selects(R"(s.\x41)", "s", "x41"));
}

TEST(Pins, AreRefusedUnlessTheyNameOneObject) {
  for (const char* entry :
       {"s.t", ":s.t", "0:s.t", "-1:s.t", "4294967296:s.t", "1", "1.:s.t.c", "1.0:s.t.c",
        "1.1601:s.t.c", "1:t", "1:s.t.c", "1.2:s.t", "1:s.", "1:s.t*", "1:'s.t'", "1:s.t,",
        R"(1:s.\x4)", R"(1:s.\xzz)", R"(1:s.\x00)"}) {
    EXPECT_THAT(problem("withheld-names", entry), HasSubstr("Entry ")) << entry;
  }
}

}  // namespace
}  // namespace wal2json::test
