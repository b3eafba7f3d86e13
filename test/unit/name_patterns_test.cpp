// Wildcards, against a matcher that tries every possibility.

#include "wal2json/filter/name_patterns.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "support/random.h"
#include "support/text.h"
#include "wal2json/options/list_reader.h"

namespace wal2json::test {
namespace {

using Strings = std::vector<std::string>;

// As in EUC_JP, where the two bytes of a character come from the same range.
int euc_length(const char* text) {
  return static_cast<unsigned char>(*text) < 0x80 ? 1 : 2;
}

bool matches_naively(std::string_view pattern, std::string_view name) {
  if (pattern.starts_with('*') && matches_naively(pattern.substr(1), name)) return true;
  if (pattern.empty() || name.empty()) return pattern.empty() && name.empty();
  const size_t length = euc_length(name.data());
  if (pattern.starts_with('*')) return matches_naively(pattern, name.substr(length));
  return pattern.starts_with(name.substr(0, length)) &&
         matches_naively(pattern.substr(length), name.substr(length));
}

QualifiedPattern compile(const Strings& patterns) {
  const Argument argument{"list", join(patterns, ".")};
  ListReader list(argument);
  list.next();
  return list.qualified_pattern(patterns.size());
}

bool matches(const std::string& pattern, std::string_view name) {
  return compile({pattern}).front().matches(name, euc_length);
}

std::string random_word(Random& random, const Strings& letters, size_t longest) {
  std::string word;
  for (auto left = random.between<size_t>(1, longest); left > 0; --left) {
    word += random.pick(letters);
  }
  return word;
}

Strings random_words(Random& random, const Strings& letters, size_t count) {
  Strings words(count);
  for (std::string& word : words) word = random_word(random, letters, 2);
  return words;
}

TEST(Wildcards, StandForAnyRunOrNone) {
  EXPECT_TRUE(matches("events_*", "events_2026"));
  EXPECT_TRUE(matches("events_*", "events_"));
  EXPECT_FALSE(matches("events_*", "old_events_1"));
  EXPECT_TRUE(matches("a**b*c", "abbc"));
}

TEST(Wildcards, RunsDoNotOverlap) {
  EXPECT_FALSE(matches("ab*ba", "aba"));
  EXPECT_FALSE(matches("*ab*b", "ab"));
}

TEST(Wildcards, DoNotCutACharacter) {
  EXPECT_FALSE(matches("*\xa2\xa1*", "\xa1\xa2\xa1\xa2"));
  EXPECT_TRUE(matches("*\xa2\xa1*", "\xa1\xa2\xa1\xa2\xa2\xa1"));
}

// A matcher that goes back would not finish.
TEST(Wildcards, ManyOfThemAreHarmless) {
  EXPECT_FALSE(matches(join(Strings(30, "a"), "*") + "*b*", std::string(63, 'a')));
}

TEST(Wildcards, AgreeWithANaiveMatcher) {
  const Strings letters{"a", "b", "\xa1\xa2", "\xa2\xa1"};
  const Strings pattern_letters{"a", "b", "\xa1\xa2", "\xa2\xa1", "*", "*", "*"};
  Random random;
  int matched = 0;
  for (int round = 0; round < 30000 * effort(); ++round) {
    const std::string pattern = random_word(random, pattern_letters, 6);
    const std::string name = random_word(random, letters, 8);
    const bool expected = matches_naively(pattern, name);
    ASSERT_EQ(matches(pattern, name), expected) << testing::PrintToString(Strings{pattern, name});
    matched += expected ? 1 : 0;
  }
  EXPECT_GT(matched, 1000);
}

TEST(PatternSets, MatchIfAnyOfTheirPatternsDoes) {
  Random random;
  int matched = 0;
  for (int round = 0; round < 10000 * effort(); ++round) {
    const Strings names = random_words(random, {"a", "b"}, random.between<size_t>(2, 3));
    PatternSet set;
    std::vector<Strings> added(random.below(5));
    for (Strings& patterns : added) {
      patterns = random_words(random, {"a", "b", "*"}, names.size());
      set.add({.pattern = compile(patterns)});
    }
    const bool expected = std::ranges::any_of(added, [&](const Strings& patterns) {
      return std::ranges::equal(patterns, names, matches_naively);
    });
    ASSERT_EQ(set.matches(std::vector<std::string_view>(names.begin(), names.end()), euc_length),
              expected)
        << testing::PrintToString(added) << " on " << join(names, ".");
    matched += expected ? 1 : 0;
  }
  EXPECT_GT(matched, 1000);
}

}  // namespace
}  // namespace wal2json::test
