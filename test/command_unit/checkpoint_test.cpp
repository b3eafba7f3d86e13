#include "common.h"
#include "support/random.h"

namespace wal2json::command::test {
namespace {

using testing::Key;

// No field has its default, and the texts that may be are not UTF-8.
Checkpoint full_checkpoint() {
  const KeyColumns columns{"17", {{"caf\xe9", "integer"}, {"day", "time", 2}}};
  const auto key = [&](const char* id) { return columns.key_from({id, "2026-01-01"}).value(); };
  const UnreadRows unread{
      columns, {{key("1"), key("2")}, {key("3")}}, {key("-1")}, true, true, true, 4, "{}"};
  const TableState state{Phase::kSetAside,
                         false,
                         {CopyProgress::Scope::kWhole, true, {{3, {}}, {4, unread}}},
                         {5, 6},
                         7,
                         "cause \xe9",
                         "remedy \xe9",
                         8,
                         9,
                         WallTime(10ms),
                         WallTime(11ms)};
  const PluginOptions options{{{"add-tables", "caf\xe9.*"}, {"a", ""}}, "b=\xe9"};
  return {
      .position = 0x1'0000'0020,
      .partly_stored = {{R"("schema":"s","table":"t")", 3}},
      .history = {1, 2, 3},
      .stream = {"7312", 2, "shop", "debezium", "1.5", "C", options, UINT64_MAX, true, true},
      .tables = {{kOid,
                  {state, {"s\xe9", "t\xe9"}, "name \xe9", "key \xe9", {1, 3}, UINT32_MAX, 12}}},
      .tokens = {{"abc", {kOid, 13}}},
      .pins = {{"s.t.secret", {kOid, "f00d", 14, 15}}}};
}

// As version 3.0.0 wrote it.
Entries entries_of_version_1() {
  const auto table = [](std::string_view status, std::string_view partitions,
                        std::string_view name) {
    return fmt::format(R"({{"status":"{}","copied_partitions":[{}],"columns":1,"rows":2,)"
                       R"("shape":3,"name":{},"key":"4:\"id\""}})",
                       status, partitions, json::quote(name));
  };
  return {{"source", R"({"version":1,"system":"7312","timeline":1,"slot":"shop","format":"3",)"
                     R"("options":99,"choice_of_changes":5,"knows_all_tables":true})"},
          {"progress", R"({"position":"1/20","partly_held":[["\"table\":\"t\"",3]]})"},
          {"table 1", table("held", "", R"("schema":"public","table":"t")")},
          {"table 2", table("partly copied", "7,8", "")},
          {"table 3", table("stale", "", "")},
          {"token abc", R"({"table":1,"until":"1/40"})"}};
}

TEST(Checkpoints, OfANewDestinationAreEmpty) {
  EXPECT_EQ(Checkpoint::read({}), Checkpoint());
}

TEST(Checkpoints, ReadBackWithEveryFieldInEveryPhase) {
  Checkpoint checkpoint = full_checkpoint();
  for (const Phase phase : {Phase::kWaiting, Phase::kCopying, Phase::kLive, Phase::kSetAside}) {
    checkpoint.tables.at(kOid).state.phase = phase;
    EXPECT_EQ(Checkpoint::read(Checkpoint().update_to(checkpoint)), checkpoint) << name_of(phase);
  }
}

TEST(Checkpoints, PassOverADestinationsOwnEntries) {
  Entries entries = Checkpoint().update_to(full_checkpoint());
  entries["files"] = R"({"next":4})";
  EXPECT_EQ(Checkpoint::read(entries), full_checkpoint());
}

TEST(Checkpoints, OfThousandsOfTablesGiveOnlyWhatHasChanged) {
  Checkpoint now = full_checkpoint();
  for (Oid oid = 1000; oid < 6000; ++oid) now.tables[oid].name = {"public", fmt::to_string(oid)};
  Checkpoint stored;
  stored.update_to(now);
  EXPECT_THAT(stored.update_to(now), ElementsAre(Key("progress")));

  now.tables.erase(1000);
  now.tables[3000].state.phase = Phase::kLive;
  now.tables[7000] = {};
  now.tokens.clear();
  const Entries changes = stored.update_to(now);
  EXPECT_THAT(changes, ElementsAre(Key("progress"), Key("table 1000"), Key("table 3000"),
                                   Key("table 7000"), Key("token abc")));
  EXPECT_EQ(changes.at("table 1000") + changes.at("token abc"), "");
  EXPECT_EQ(stored, now);
}

TEST(Checkpoints, FollowRandomChanges) {
  wal2json::test::Random random;
  Checkpoint now = full_checkpoint();
  Checkpoint stored;
  Entries entries;
  for (int round = 0; round < 200 * wal2json::test::effort(); ++round) {
    for (size_t left = random.below(6); left > 0; --left) {
      now.tables[random.below(20)].state.rows_copied = random.bits();
      now.tables.erase(random.below(20));
      now.tokens[fmt::to_string(random.below(5))].until = random.bits();
      now.tokens.erase(fmt::to_string(random.below(5)));
    }
    apply_changes(entries, stored.update_to(now));
    ASSERT_EQ(Checkpoint::read(entries), now) << "round " << round;
  }
}

TEST(Checkpoints, OfVersion1AreRead) {
  const Checkpoint checkpoint = Checkpoint::read(entries_of_version_1());
  const auto tracked = [](const TableState& state, const TableName& name, const std::string& sent) {
    return TrackedTable{state, name, sent, R"(4:"id")"};
  };
  EXPECT_EQ(checkpoint.position, 0x1'0000'0020U);
  EXPECT_EQ(checkpoint.partly_stored.at(R"("table":"t")"), 3U);
  EXPECT_EQ(checkpoint.stream,
            (StreamInfo{"7312", 1, "shop", "3", "", "", std::nullopt, 5, true, false}));
  EXPECT_EQ(checkpoint.tables.at(1),
            tracked({Phase::kLive, false}, {"public", "t"}, R"("schema":"public","table":"t")"));
  EXPECT_EQ(checkpoint.tables.at(2), tracked({Phase::kWaiting, false, {}, {7, 8}}, {}, ""));
  EXPECT_EQ(checkpoint.tables.at(3), tracked({Phase::kWaiting, true}, {}, ""));
  EXPECT_EQ(checkpoint.tokens.at("abc"), (Token{1, 0x1'0000'0040}));
}

TEST(Checkpoints, OfVersion1AreUpdatedInPlace) {
  Entries entries = entries_of_version_1();
  Checkpoint stored = Checkpoint::read(entries);
  Checkpoint now = stored;
  now.stream.options = PluginOptions();
  now.tables.at(3).state.phase = Phase::kSetAside;
  apply_changes(entries, stored.update_to(now));
  EXPECT_EQ(Checkpoint::read(entries), now);
  EXPECT_EQ(Json::parse(entries.at("source"))["version"], 2);
}

TEST(Checkpoints, OfALaterVersionAreRefusedAsSuch) {
  const Error error = error_of([] { Checkpoint::read({{"source", R"({"version":3})"}}); });
  EXPECT_THAT(error.what(), HasSubstr("has version 3"));
}

TEST(Checkpoints, ThatAreDamagedAreRefused) {
  const Entries damages{{"source", ""},
                        {"progress", R"({"position":"nowhere","partly_held":[]})"},
                        {"table 16384", R"({"state":"live"})"},
                        {"table x", "{}"},
                        {"token abc", "{"}};
  for (const auto& damage : damages) {
    Entries entries = Checkpoint().update_to(full_checkpoint());
    apply_changes(entries, {damage});
    const Error error = error_of([&] { Checkpoint::read(entries); });
    EXPECT_EQ(error.kind, Error::kPermanent) << damage.first;
    EXPECT_THAT(error.what(), HasSubstr("is damaged")) << damage.first;
  }
}

}  // namespace
}  // namespace wal2json::command::test
