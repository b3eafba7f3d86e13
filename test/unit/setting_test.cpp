// The text of wal2json.options, and how it gives way to a client's own options.

#include "wal2json/options/setting.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/random.h"
#include "unit/parsing.h"

namespace wal2json::test {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;

// Each item as name[value].
std::vector<std::string> items(std::string_view setting) {
  std::vector<std::string> shown;
  for (const auto& [name, value] : split_setting(setting)) {
    shown.push_back(value ? name + '[' + *value + ']' : name);
  }
  return shown;
}

TEST(Setting, ItemsHaveWhiteSpaceBetweenThem) {
  EXPECT_THAT(items(" \n"), IsEmpty());
  EXPECT_THAT(items(" a=1\tc\n d=x "), ElementsAre("a[1]", "c", "d[x]"));
}

TEST(Setting, OtherSeparatorsAreRefused) {
  for (const char* setting :
       {"actions=insert; include-lsn", "actions=insert;", "actions=insert,include-lsn=on",
        "actions=insert, include-lsn=on", "actions=insert&include-lsn=on"}) {
    EXPECT_EQ(refusal({}, setting).notice.message,
              R"(the value of "actions" runs into what follows it)");
  }
}

TEST(Setting, AValueGoesOnAfterACommaOrBeforeAUnit) {
  EXPECT_THAT(items(R"(a=s.t,  "S s".u b=64 mb c=1 d)"),
              ElementsAre(R"(a[s.t,  "S s".u])", "b[64 mb]", "c[1]", "d"));
}

TEST(Setting, APublicationKeepsItsDoubleQuotes) {
  EXPECT_THAT(items(R"(publication-names="My Pub" publication-names="a, b")"),
              ElementsAre(R"(publication-names["My Pub"])", "publication-names[a, b]"));
}

TEST(Setting, NamesIgnoreCase) {
  EXPECT_THAT(items("Add-Tables=S.T"), ElementsAre("add-tables[S.T]"));
}

TEST(Setting, SpacesMayStandAroundTheEqualsSign) {
  EXPECT_THAT(items("a = 1 b= 2 c =3 d = 'x=y'"), ElementsAre("a[1]", "b[2]", "c[3]", "d[x=y]"));
}

TEST(Setting, AValueMayBeEmpty) {
  EXPECT_THAT(items("a= b='' c="), ElementsAre("a[]", "b[]", "c[]"));
}

TEST(Setting, AListKeepsItsOwnQuoting) {
  EXPECT_THAT(items(R"(a=s.x\ y b=s."X y",t.u c="S s".t d=it's)"),
              ElementsAre(R"(a[s.x\ y])", R"(b[s."X y",t.u])", R"(c["S s".t])", "d[it's]"));
}

TEST(Setting, AnyValueSurvivesQuoting) {
  Random random;
  for (int round = 0; round < 2000 * effort(); ++round) {
    const char quote = random.pick({'\'', '"'});
    std::string value;
    std::string quoted(1, quote);
    for (size_t left = random.below(8); left > 0; --left) {
      value += random.pick({'a', ' ', '=', '\'', '"', '\\', ',', '.', '\n'});
      quoted.append(value.back() == quote ? 2 : 1, value.back());
    }
    ASSERT_THAT(items("a=" + quoted + quote + " b"), ElementsAre("a[" + value + "]", "b"));
  }
}

TEST(Setting, AnOpenQuoteIsRefused) {
  for (const char* setting : {"actions='insert", "actions='a''", R"(actions=s."t)"}) {
    EXPECT_EQ(refusal({}, setting).notice.message,
              R"(the value of "actions" has no closing quote)");
  }
}

TEST(Setting, GivesDefaults) {
  const Options options =
      parse({{"include-xids", "off"}}, "format-version=2 include-xids include-pk");
  EXPECT_EQ(options.format_version, 2);
  EXPECT_TRUE(options.include_pk);
  EXPECT_FALSE(options.include_xids);
}

TEST(Setting, AClientsListReplacesItsList) {
  const Filters filters = parse({{"filter-tables", "s.b"}}, "filter-tables=s.a").filters;
  EXPECT_TRUE(filters.selects_table("s", "a"));
  EXPECT_FALSE(filters.selects_table("s", "b"));
}

TEST(Setting, WhatTheClientsFormatRefusesIsIgnored) {
  const Options options =
      parse({{"format-version", "2"}}, "format-version=1 split-size=1GB batch-size=64kB");
  EXPECT_EQ(options.split_size, 0);
  EXPECT_EQ(options.batch_size, 64 << 10);
}

TEST(Setting, IsBlamedOnlyForItsOwnMistakes) {
  EXPECT_TRUE(refusal({}, "include-xid").notice.from_setting);
  EXPECT_TRUE(refusal({{"include-pk", "on"}}, "include-pk=maybe").notice.from_setting);
  EXPECT_FALSE(refusal({{"include-xid"}}, "include-pk").notice.from_setting);
  EXPECT_THAT(parse({{"add-tables", "s."}}, "filter-tables=s.").warnings,
              ElementsAre(Field(&Notice::from_setting, true), Field(&Notice::from_setting, false)));
}

}  // namespace
}  // namespace wal2json::test
