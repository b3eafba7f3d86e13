#include "command/app/config.h"

#include "common.h"

namespace wal2json::command::test {
namespace {

std::vector<std::string> flags_in(std::string_view text) {
  const FlagKinds kinds{{"dbname", FlagKind::kValue},
                        {"slot", FlagKind::kValue},
                        {"jobs", FlagKind::kValue},
                        {"snapshot", FlagKind::kSwitch},
                        {"option", FlagKind::kList}};
  std::vector<std::string> flags;
  for (const auto& [name, value] : parse_config(text, "shop.toml", kinds)) {
    flags.push_back(name + " " + value);
  }
  return flags;
}

std::string refusal_of(std::string_view text) {
  const Error error = error_of([&] { flags_in(text); });
  EXPECT_EQ(error.kind, Error::kUsage);
  return fmt::format("{}. {}", error.what(), error.remedy);
}

TEST(ConfigFiles, BecomeFlags) {
  EXPECT_THAT(flags_in("jobs = 4 # cores\nslot = 'a\\b'\nsnapshot = false"),
              ElementsAre("jobs 4", "slot a\\b", "snapshot false"));
  EXPECT_THAT(flags_in(""), IsEmpty());
}

TEST(ConfigFiles, HaveListsInThreeForms) {
  EXPECT_THAT(flags_in("option = 'a=1'"), ElementsAre("option a=1"));
  EXPECT_THAT(flags_in("option = ['b=2', 'a=1']"), ElementsAre("option b=2", "option a=1"));
  EXPECT_THAT(flags_in("[option]\na = ['s.t', 's.u']\nb = true\nlinger.ms = 0.5"),
              ElementsAre("option a=s.t,s.u", "option b=true", "option linger.ms=0.5"));
}

TEST(ConfigFiles, MayBeSavedOnWindows) {
  EXPECT_THAT(flags_in("\uFEFFjobs = 4\r\nslot = \"shop\"\r\n"),
              ElementsAre("jobs 4", "slot shop"));
}

TEST(ConfigFiles, WithAMisspeltKeyAreToldTheNearest) {
  EXPECT_EQ(refusal_of("jobs = 1\nSnapshots = true"),
            R"(line 2 of "shop.toml": unknown key "Snapshots". The nearest key is "snapshot".)");
}

TEST(ConfigFiles, MustHaveValuesOfTheRightKind) {
  EXPECT_THAT(refusal_of("snapshot = 'true'"), HasSubstr("must be true or false"));
  for (const char* text : {"slot = ['a']", "slot = 2026-01-01", "[slot]", "option = [['a']]"}) {
    EXPECT_THAT(refusal_of(text), HasSubstr("must be one string")) << text;
  }
  EXPECT_THAT(refusal_of("slot = 'a'\nslot = 'b'"), HasSubstr("line 2"));
}

TEST(ConfigFiles, NeverHaveAValueRepeatedInAnError) {
  for (const char* value : {"pw7777", "true7777", "'7777", "['7777']", "\"7777\\q\"", "'a' 7777",
                            "77777777777777777777777", "7777e7777", "7777-77-77"}) {
    EXPECT_THAT(refusal_of(fmt::format("dbname = {}", value)), Not(HasSubstr("77")));
  }
}

}  // namespace
}  // namespace wal2json::command::test
