#include "command/base/spool.h"
#include "command/engine/progress_report.h"
#include "command/model/copies.h"
#include "common.h"

namespace wal2json::command::test {
namespace {

using Values = std::vector<std::string>;

const KeyColumns kId{"id", {{"id", "integer"}}};

command::Key id(int number) {
  return kId.key_from({std::to_string(number)}).value();
}

void expect_ascending(const KeyColumns& columns, const std::vector<Values>& keys) {
  for (size_t place = 1; place < keys.size(); ++place) {
    EXPECT_TRUE(columns.key_from(keys[place - 1]).value() < columns.key_from(keys[place]).value())
        << keys[place][0];
  }
}

TEST(Keys, CompareAsInTheServer) {
  expect_ascending(
      kId,
      {{"-9223372036854775808"}, {"-10"}, {"-9"}, {"0"}, {"9"}, {"10"}, {"9223372036854775807"}});
  expect_ascending({"", {{"at", "time"}}}, {{"-infinity"},
                                            {"0044-03-15 00:00:00+00 BC"},
                                            {"0001-01-01T00:00:00+00:00 BC"},
                                            {"0001-12-31 00:00:00+00 BC"},
                                            {"0001-01-01T00:00:00+00:00"},
                                            {"2026-01-01 09:30:00+00"},
                                            {"2026-01-01T09:30:00.03+00:00"},
                                            {"2026-01-01 09:30:00.25+00"},
                                            {"10000-01-01T00:00:00+00:00"},
                                            {"infinity"}});
  expect_ascending({"", {{"a", "bytes"}, {"b", "integer"}}},
                   {{"", "9"}, {"a", "2"}, {"a", "10"}, {"a\x01", "1"}, {"b", "0"}, {"é", "0"}});
}

TEST(Keys, AreTheSameInJsonAndInTheServersText) {
  const KeyColumns columns{"", {{"at", "time"}}};
  EXPECT_EQ(columns.key_from({"2026-01-01T09:30:00.5+00:00"}),
            columns.key_from({"2026-01-01 09:30:00.5+00"}));
}

TEST(Keys, RefuseValuesOfAnotherType) {
  for (const Values& values : {Values{"1.5"}, Values{"x"}, Values{""}, Values{"1", "2"}}) {
    EXPECT_FALSE(kId.key_from(values)) << values[0];
  }
}

TEST(UnreadRanges, ShrinkByPiecesAndCanBeSplit) {
  UnreadRows unread{kId};
  unread.note_piece({}, id(10));
  unread.split({id(5), id(20), id(20), id(30)});
  EXPECT_THAT(unread.ranges,
              ElementsAre(KeyRange{id(10), id(20)}, KeyRange{id(20), id(30)}, KeyRange{id(30)}));
  unread.note_piece({id(20), id(30)}, id(30));
  unread.note_piece({id(30)}, std::nullopt);
  unread.rows.insert(id(3));
  std::vector<int> missing;
  for (const int number : {2, 3, 10, 11, 20, 21, 31}) {
    if (unread.range_with(id(number))) missing.push_back(number);
  }
  EXPECT_THAT(missing, ElementsAre(3, 11, 20));
  unread.note_piece({id(10), id(20)}, std::nullopt);
  EXPECT_FALSE(unread.empty());
  unread.note_piece(KeyRange::of_one_row(id(3)), id(3));
  EXPECT_TRUE(unread.empty());
}

TEST(Snapshots, SeeAcrossWraparound) {
  const Snapshot snapshot{5, {UINT32_MAX - 1, 3}};
  EXPECT_TRUE(snapshot.saw(UINT32_MAX) && snapshot.saw(4));
  EXPECT_FALSE(snapshot.saw(UINT32_MAX - 1) || snapshot.saw(3) || snapshot.saw(5));
}

TEST(Spools, GiveBackWhatTheyWereGivenFromMemoryAndFromDisk) {
  for (const size_t size : {size_t{0}, size_t{10}, size_t{700'000}}) {
    const Values texts{std::string(size, 'a'), std::string(size, '\n'), std::string(size, '\0')};
    Spool spool;
    for (const std::string& text : texts) spool.add(text);
    spool.drain([&](std::string_view text) { spool.add(text); });
    Values found;
    spool.drain([&](std::string_view text) { found.emplace_back(text); });
    EXPECT_TRUE(found == texts && spool.empty()) << size;
  }
}

TEST(Progress, HasRowsRateAndTimeLeft) {
  EXPECT_EQ(describe({1200, 5100, 2, 300}),
            "1200 of about 5100 rows, 300 rows/s, 2 tables and 13 s left");
  EXPECT_EQ(describe({1200, 0, 1, 300}), "1200 rows, 300 rows/s, 1 table left");
}

}  // namespace
}  // namespace wal2json::command::test
