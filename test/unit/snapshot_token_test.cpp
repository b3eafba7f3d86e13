#include "wal2json/filter/snapshot_token.h"

#include <gmock/gmock.h>

#include "unit/string_buffer.h"
#include "wal2json/filter/snapshots.h"

namespace wal2json::test {
namespace {

// Consumers have stored tokens like this one, so it must be read for ever.
constexpr std::string_view kTokenOfVersion1 =
    "018180e8e2aaeab3a7658080010290efac0be8070203070290800105019a80010199f49d980f";

ParsedToken token_in(std::string_view text) {
  return std::get<ParsedToken>(ParsedToken::parse(text));
}

std::optional<ParsedToken::Fault> fault_in(std::string_view text) {
  const auto parsed = ParsedToken::parse(text);
  const auto* fault = std::get_if<ParsedToken::Fault>(&parsed);
  return fault != nullptr ? std::optional(*fault) : std::nullopt;
}

TEST(SnapshotToken, OneOfVersion1IsStillRead) {
  const ParsedToken token = token_in(kTokenOfVersion1);
  EXPECT_EQ(token.until.cluster, 7300000000000000001U);
  EXPECT_EQ(token.until.database, 16384U);
  EXPECT_EQ(token.until.timeline, 2U);
  EXPECT_EQ(token.until.position, 0x16B3790U);
  EXPECT_EQ(token.next_xid, 1000U);
  EXPECT_TRUE(std::ranges::equal(token.running, std::array{3U, 10U}));
  EXPECT_TRUE(std::ranges::equal(token.tables, std::array{16400U, 16405U}));
  EXPECT_TRUE(std::ranges::equal(token.partitions, std::array{16410U}));
  EXPECT_TRUE(token.is_branch);
  EXPECT_EQ(written(put_token, token), kTokenOfVersion1);
}

TEST(SnapshotToken, AnyCutOrWrongDigitIsNoticed) {
  for (size_t place = 0; place < kTokenOfVersion1.size(); ++place) {
    EXPECT_EQ(fault_in(kTokenOfVersion1.substr(0, place)), ParsedToken::Fault::kDamaged);
    for (const char digit : std::string_view("0123456789abcdef-x ")) {
      std::string text(kTokenOfVersion1);
      if (std::exchange(text[place], digit) == digit) continue;
      EXPECT_EQ(fault_in(text), ParsedToken::Fault::kDamaged) << text;
    }
  }
}

TEST(SnapshotToken, ALaterVersionIsToldFromDamage) {
  EXPECT_EQ(fault_in("02010203abe6b2c00f"), ParsedToken::Fault::kTooNew);
}

TEST(SnapshotToken, SawWhatHadEndedAcrossWraparoundAndNothingPastItsHorizon) {
  const std::array running{2U, 8U};
  const SnapshotToken token{.until = {.position = 500}, .next_xid = 5, .running = running};
  for (const uint32_t xid : {4U, UINT32_MAX, UINT32_MAX - 3}) {
    EXPECT_TRUE(token.saw(xid, 499)) << xid;
    EXPECT_FALSE(token.saw(xid, token.horizon())) << xid;
  }
  for (const uint32_t xid : {3U, 5U, 6U, UINT32_MAX - 2}) EXPECT_FALSE(token.saw(xid, 499)) << xid;
}

TEST(Snapshots, AnyTokenOfTheTableCounts) {
  Snapshots snapshots;
  const auto add = [&](uint32_t table, uint64_t position, uint32_t next_xid) {
    const SnapshotToken token{
        .until = {.position = position}, .next_xid = next_xid, .tables = {&table, 1}};
    snapshots.add(token_in(written(put_token, token)));
  };
  add(7, 1000, 20);
  add(7, 2000, 10);  // an older snapshot, used later
  add(8, 3000, 30);
  const auto itself = Snapshots::CopiedAs::kItself;
  EXPECT_TRUE(snapshots.saw(7, itself, 15, 900));
  EXPECT_FALSE(snapshots.saw(7, itself, 15, 1500));
  EXPECT_FALSE(snapshots.saw(7, itself, 25, 900));
  EXPECT_FALSE(snapshots.saw(7, Snapshots::CopiedAs::kPartition, 15, 900));
  EXPECT_FALSE(snapshots.saw(6, itself, 5, 900));
  EXPECT_TRUE(snapshots.saw(8, itself, 25, 2500));
}

}  // namespace
}  // namespace wal2json::test
