// The server's limit of 1 GB for a message. These take a minute and 4 GB of memory, so they run
// only with WAL2JSON_HUGE=1.

#include <gmock/gmock.h>

#include <cstdlib>

#include "support/memory.h"
#include "support/server_test.h"
#include "support/text.h"

namespace wal2json::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr int64_t kMegabyte = 1 << 20;
constexpr const char* kLimitExceeded = "54000";

size_t occurrences(std::string_view text, std::string_view word) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; ++at) ++count;
  return count;
}

class Huge : public ServerTest {
 protected:
  void SetUp() override {
    if (std::getenv("WAL2JSON_HUGE") == nullptr) GTEST_SKIP() << "set WAL2JSON_HUGE=1 to run it";
    db.set_patience(std::chrono::minutes(20));
  }

  // Each row is a megabyte of JSON. The value is compressed once, and takes little WAL.
  Slot slot_with_rows(int rows) {
    db.exec("CREATE TABLE t (id int, v text)");
    db.exec("CREATE TABLE seed AS SELECT repeat('x', 1 << 20) v");
    Slot slot(db);
    db.exec("INSERT INTO t SELECT generate_series(1, $1), v FROM seed", {std::to_string(rows)});
    return slot;
  }

  // The same error comes through both interfaces, and leaves the slot where it was.
  Diagnostic refusal(const Slot& slot, const Options& options) {
    const Lsn start = slot.confirmed_lsn();
    Diagnostic error = error_of([&] { slot.get(options); });
    ReplicationClient client = stream(slot, options);
    EXPECT_EQ(error_of([&] { client.read_until(flush_wal(db)); }).message, error.message);
    slot.wait_until_free();
    EXPECT_EQ(slot.confirmed_lsn(), start);
    EXPECT_EQ(error.sqlstate, kLimitExceeded);
    return error;
  }

  // Calls `inspect` with each message, until that many rows have come.
  static void read_rows(ReplicationClient& client, size_t rows, auto inspect) {
    for (size_t seen = 0; seen < rows;) {
      const std::string data = client.next_message().data;
      seen += occurrences(data, R"("table":"t")");
      inspect(data);
    }
  }
};

TEST_F(Huge, ATransactionPastTheLimitNamesWaysOutThatWork) {
  const Slot slot = slot_with_rows(1030);
  const Diagnostic error = refusal(slot, {});
  EXPECT_EQ(error.message, "transaction is too large for one message");
  EXPECT_THAT(error.hint, AllOf(HasSubstr("split-size"), HasSubstr("write-in-chunks"),
                                HasSubstr("format-version"), HasSubstr("wal2json.options")));
  for (const Option& way_out :
       Options{{"split-size", "1GB"}, {"write-in-chunks", "on"}, {"format-version", "2"}}) {
    ReplicationClient client = stream(slot, {way_out});
    int64_t bytes = 0;
    read_rows(client, 1030, [&](const std::string& data) { bytes += std::ssize(data); });
    EXPECT_GT(bytes, 1030 * kMegabyte) << way_out;
    client.stop();
  }
}

TEST_F(Huge, TwoGigabytesGoThroughInParts) {
  if (db.server_major() < 14) GTEST_SKIP() << "a walsender reports its memory from PostgreSQL 14";
  const Slot slot = slot_with_rows(2048);
  ReplicationClient client = stream(slot, {{"split-size", "64MB"}});
  const int walsender = client.connection().backend_pid();
  int parts = 0;
  int64_t memory = 0;
  read_rows(client, 2048, [&](const std::string& data) {
    EXPECT_THAT(data.substr(0, 20), StartsWith(R"({"part":)" + std::to_string(++parts) + ','));
    EXPECT_LE(data.size(), 64 * kMegabyte);
    memory = std::max(memory, plugin_memory(cluster, walsender));
  });
  EXPECT_EQ(parts, 33);
  EXPECT_LT(memory, 100'000'000);
  // The rest is the server's: a copy of the message that it is sending, and the queued changes.
  const int64_t whole_process = peak_resident_memory(walsender);
  EXPECT_LT(whole_process, 200 * kMegabyte);
  std::cout << "The plugin held " << memory / kMegabyte << " MB, and the walsender "
            << whole_process / kMegabyte << " MB at its peak\n";
}

TEST_F(Huge, AValuePastTheLimitIsNamed) {
  db.exec("CREATE TABLE t (id text, v text)");
  const Slot slot(db);
  db.exec("INSERT INTO t VALUES ('kept', repeat(repeat(chr(1), 1000), 180000))");
  for (Options options : std::vector<Options>{{{"format-version", "1"}},
                                              {{"split-size", "64MB"}},
                                              {{"format-version", "2"}},
                                              {{"format-version", "3"}, {"batch-size", "1MB"}}}) {
    SCOPED_TRACE(testing::PrintToString(options));
    EXPECT_EQ(refusal(slot, options).message,
              R"(value of column "v" in table "public"."t" is too large for a message)");
    options.push_back({"filter-columns", "public.t.v"});
    EXPECT_THAT(join(data_of(slot.peek(options))), HasSubstr("kept"));
  }
}

// The server's own output function meets the limit first, and its error knows of no column.
TEST_F(Huge, AValueThatTheServerCannotPrintIsNamed) {
  db.exec("CREATE TYPE numbers AS (n numeric[]); CREATE TABLE t (v numbers)");
  const Slot slot(db);
  db.exec("INSERT INTO t VALUES (ROW(array_fill(1e131071, ARRAY[8200])))");
  EXPECT_THAT(error_of([&] {
                slot.peek({{"format-version", "2"}});
              }).context,
              StartsWith(R"(writing column "v" of table "public"."t")"));
}

TEST_F(Huge, ALogicalMessagePastTheLimitCanBeLeftOut) {
  const Slot slot(db);
  db.exec("SELECT pg_logical_emit_message(true, 'p', repeat(repeat(chr(1), 1000), 180000))");
  EXPECT_EQ(refusal(slot, {{"format-version", "2"}}).message, "record is too large for a message");
  EXPECT_EQ(slot.get({{"filter-msg-prefixes", "p"}}).at(0).data, R"({"change":[]})");
}

}  // namespace
}  // namespace wal2json::test
