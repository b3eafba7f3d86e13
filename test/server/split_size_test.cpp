// Format 1's split-size: a large transaction as several complete documents.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/server_test.h"

namespace wal2json::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::Gt;
using testing::IsEmpty;
using testing::SizeIs;

Options split_at(size_t size, Options options = {}) {
  options.push_back({"split-size", std::to_string(size)});
  return options;
}

// Joins one transaction's parts into the document that it would have been, checking each label.
json joined(const Messages& parts) {
  json whole = json::parse(parts.back().data);
  whole.erase("part");
  json changes = json::array();
  for (size_t index = 0; index < parts.size(); ++index) {
    const json part = json::parse(parts[index].data);
    json expected = whole;
    expected["change"] = part["change"];
    if (parts.size() > 1) expected["part"] = index + 1;
    if (index + 1 < parts.size()) {
      expected["partial"] = true;
      expected.erase("nextlsn");
    }
    EXPECT_EQ(part, expected);
    EXPECT_FALSE(part["change"].empty());
    changes.insert(changes.end(), part["change"].begin(), part["change"].end());
  }
  whole["change"] = changes;
  return whole;
}

class SplitSize : public ServerTest {
 protected:
  SplitSize() { db.exec("CREATE TABLE t (id int PRIMARY KEY, v text)"); }

  // Ends with a message, whose position is the closest to the commit's that a change can have.
  Lsn write_every_kind_of_change(int rows) {
    db.exec("INSERT INTO t SELECT n, repeat('\"', n * 37 % 200) FROM generate_series(1, " +
            std::to_string(rows) + R"() n;
        UPDATE t SET v = 'updated' WHERE id = 1;
        DELETE FROM t WHERE id = 2;
        TRUNCATE t;
        SELECT pg_logical_emit_message(true, 'p', 'one'), pg_logical_emit_message(true, 'p', 'two'))");
    return flush_wal(db);
  }

  Messages stream_until(Lsn end, const Slot& slot, const Options& options, Lsn from = {}) {
    ReplicationClient client = stream(slot, options, from);
    Messages messages = client.read_until(end);
    client.stop();
    return messages;
  }
};

TEST_F(SplitSize, NumbersThePartsOfEachTransactionFromOne) {
  const Slot slot(db);
  db.exec("INSERT INTO t VALUES (1), (2), (3)");
  db.exec("INSERT INTO t VALUES (4)");
  db.exec("INSERT INTO t VALUES (5), (6)");
  const auto row = [](int id) {
    return R"("change":[{"kind":"insert","table":"t","columnnames":["id","v"],"columnvalues":[)" +
           std::to_string(id) + ",null]}]}";
  };
  EXPECT_THAT(
      data_of(slot.get(split_at(1, {{"include-types", "off"}, {"include-schemas", "off"}}))),
      ElementsAre(R"({"part":1,"partial":true,)" + row(1), R"({"part":2,"partial":true,)" + row(2),
                  R"({"part":3,)" + row(3), "{" + row(4), R"({"part":1,"partial":true,)" + row(5),
                  R"({"part":2,)" + row(6)));
}

TEST_F(SplitSize, PartsAddUpToTheWholeAndKeepToTheSize) {
  const Slot slot(db);
  const Lsn end = write_every_kind_of_change(100);
  for (const char* pretty : {"off", "on"}) {
    const Options options = {{"pretty-print", pretty}, {"include-truncate", "on"},
                             {"include-xids", "on"},   {"include-timestamp", "on"},
                             {"include-lsn", "on"},    {"include-origin", "on"}};
    const json whole = json::parse(slot.peek(options).at(0).data);
    for (const size_t size : {1, 700, 1000, 4096, 20000}) {
      SCOPED_TRACE(testing::Message() << "pretty-print " << pretty << ", split-size " << size);
      const Messages parts = slot.peek(split_at(size, options));
      ASSERT_THAT(parts, SizeIs(Gt(1)));
      EXPECT_EQ(joined(parts), whole);
      EXPECT_EQ(data_of(stream_until(end, slot, split_at(size, options))), data_of(parts));

      constexpr size_t kLongestChange = 800;
      for (const Message& part : parts) {
        EXPECT_TRUE(part.data.size() <= size || json::parse(part.data)["change"].size() == 1);
        EXPECT_TRUE(part.data.size() + kLongestChange > size || &part == &parts.back());
      }
    }
  }
}

TEST_F(SplitSize, LeavesWhatFitsAsItWas) {
  const Slot slot(db);
  write_every_kind_of_change(20);
  db.exec("CREATE TABLE empty_transaction ()");
  db.exec("SELECT pg_logical_emit_message(false, 'p', 'alone')");
  flush_wal(db);
  for (const char* pretty : {"off", "on"}) {
    const Options options = {{"pretty-print", pretty}, {"include-lsn", "on"}};
    const Messages unsplit = slot.peek(options);
    ASSERT_THAT(unsplit, SizeIs(3));
    EXPECT_EQ(slot.peek(split_at(0, options)), unsplit);
    EXPECT_EQ(slot.peek(split_at(1 << 20, options)), unsplit);
    // Room is kept for a part's labels.
    const size_t size = unsplit.front().data.size();
    EXPECT_EQ(slot.peek(split_at(size + 64, options)), unsplit);
    EXPECT_THAT(slot.peek(split_at(size - 1, options)), SizeIs(4));
  }
}

TEST_F(SplitSize, PrettyPrintsEachPart) {
  const Slot slot(db);
  db.exec("CREATE TABLE u (); TRUNCATE t, u");
  const Options options = {
      {"pretty-print", "on"}, {"include-truncate", "on"}, {"include-schemas", "off"}};
  const auto change = [](const std::string& table) {
    return "\t\"change\": [\n\t\t{\n\t\t\t\"kind\": \"truncate\",\n\t\t\t\"table\": \"" + table +
           "\"\n\t\t}\n\t]\n}";
  };
  EXPECT_THAT(data_of(slot.get(split_at(1, options))),
              ElementsAre("{\n\t\"part\": 1,\n\t\"partial\": true,\n" + change("t"),
                          "{\n\t\"part\": 2,\n" + change("u")));
}

TEST_F(SplitSize, AcknowledgingAPartialDocumentInSqlSkipsNothing) {
  const Slot slot(db);
  write_every_kind_of_change(4);
  const Options options = split_at(1, {{"include-truncate", "on"}});
  const Messages parts = slot.peek(options);
  ASSERT_THAT(parts, SizeIs(9));
  EXPECT_EQ(slot.peek(options, {.upto_changes = 1}), parts);
  for (size_t index = 0; index + 1 < parts.size(); ++index) {
    EXPECT_THAT(slot.get(options, {.upto_lsn = parts[index].lsn}), IsEmpty());
    slot.advance(std::max(parts[index].lsn, slot.confirmed_lsn()));
    ASSERT_EQ(slot.peek(options), parts) << "after part " << index + 1;
  }
  slot.advance(parts.back().lsn);
  EXPECT_THAT(slot.peek(options), IsEmpty());
}

TEST_F(SplitSize, AcknowledgingAPartialDocumentInAStreamSkipsNothing) {
  const Slot slot(db);
  const Lsn end = write_every_kind_of_change(4);
  const Options options = split_at(1, {{"include-truncate", "on"}, {"include-lsn", "on"}});
  const Messages parts = stream_until(end, slot, options);
  ASSERT_THAT(parts, SizeIs(9));
  const auto acknowledge_and_restart = [&](Lsn position) {
    ReplicationClient client = stream(slot, options);
    client.acknowledge(position);
    client.stop();
    EXPECT_EQ(slot.confirmed_lsn(), position);
    return stream_until(end, slot, options, position);
  };
  for (size_t index = 0; index + 1 < parts.size(); ++index) {
    ASSERT_EQ(acknowledge_and_restart(parts[index].lsn), parts) << "after part " << index + 1;
  }
  const Lsn next = Lsn::parse(json::parse(parts.back().data)["nextlsn"]);
  EXPECT_THAT(acknowledge_and_restart(next), IsEmpty());
}

}  // namespace
}  // namespace wal2json::test
