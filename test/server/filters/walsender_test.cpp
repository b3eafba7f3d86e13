// Filters over the replication protocol, where one run lasts and starts outside any transaction.

#include <gmock/gmock.h>

#include "support/change_lines.h"
#include "support/server_test.h"

namespace wal2json::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

auto says(const char* text) {
  return Field(&Diagnostic::message, HasSubstr(text));
}

class FiltersInWalsender : public ServerTest {
 protected:
  Lines read(ReplicationClient& client, int format = 2) {
    return JsonReader(client.read_until(flush_wal(db)), format).lines;
  }
};

// The checks look up the table, its columns and the publication as they are today.
TEST_F(FiltersInWalsender, StartupChecksLeaveNoTraceOfTodaysCatalog) {
  db.exec(R"(
    CREATE TABLE t (id int PRIMARY KEY, old_name int, secret text) PARTITION BY RANGE (id);
    CREATE TABLE part (secret text, old_name int, id int NOT NULL);
    ALTER TABLE t ATTACH PARTITION part DEFAULT;
    CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root))");
  const Slot slot(db);
  db.exec("INSERT INTO t VALUES (1, 7, 'hidden'); UPDATE t SET old_name = 8");
  db.exec(R"(
    ALTER TABLE t RENAME old_name TO new_name;
    ALTER TABLE t ALTER new_name TYPE text USING 'was ' || new_name;
    ALTER TABLE t RENAME secret TO old_name;
    ALTER TABLE t ADD secret text;
    ALTER PUBLICATION p SET (publish = 'insert', publish_via_partition_root = off))");
  db.exec("INSERT INTO t VALUES (2, 'text', 'shown', 'hidden'); UPDATE t SET new_name = ''");

  for (const int format : {1, 2, 3}) {
    ReplicationClient client =
        stream(slot, {{"format-version", std::to_string(format)},
                      {"publication-names", "p"},
                      {"filter-columns", "public.t.secret, public.part.secret"}});
    EXPECT_THAT(read(client, format),
                ElementsAre("I public.t new(id=1 old_name=7) old()",
                            "U public.t new(id=1 old_name=8) old(id=1)",
                            "I public.part new(old_name=shown new_name=text id=2) old()"));
    EXPECT_THAT(client.connection().take_notices(), IsEmpty());
    client.stop();
  }
}

TEST_F(FiltersInWalsender, UnknownPublicationIsAnErrorThatConsumesNothing) {
  db.exec("CREATE TABLE t (id int); CREATE PUBLICATION p FOR TABLE t");
  const Slot slot(db);
  db.exec("INSERT INTO t VALUES (1)");
  const Lsn before = slot.confirmed_lsn();

  EXPECT_THAT(
      error_of([&] {
        stream(slot, {{"publication-names", "p, typo"}}).next_message();
      }),
      AllOf(says(R"(publication "typo" does not exist)"), Field(&Diagnostic::sqlstate, "42704")));
  slot.wait_until_free();
  EXPECT_EQ(slot.confirmed_lsn(), before);
  ReplicationClient client = stream(slot, {{"publication-names", "p"}});
  EXPECT_THAT(read(client, 1), ElementsAre("I public.t new(id=1) old()"));
}

TEST_F(FiltersInWalsender, UnknownColumnIsAWarningAndIsWithheldOnceItExists) {
  db.exec("CREATE TABLE t (id int)");
  const Slot slot(db);
  ReplicationClient client = stream(slot, {{"filter-columns", "public.t.later"}});
  db.exec("INSERT INTO t VALUES (1)");
  EXPECT_THAT(read(client, 1), ElementsAre("I public.t new(id=1) old()"));
  db.exec("ALTER TABLE t ADD later int; INSERT INTO t VALUES (2, 2)");
  EXPECT_THAT(read(client, 1), ElementsAre("I public.t new(id=2) old()"));
  EXPECT_THAT(client.connection().take_notices(), ElementsAre(says("matches no column")));
}

TEST_F(FiltersInWalsender, PublicationChangesNeedNoReconnect) {
  db.exec("CREATE TABLE a (id int); CREATE TABLE b (id int); CREATE PUBLICATION p FOR TABLE a");
  const Slot slot(db);
  ReplicationClient client = stream(slot, {{"format-version", "2"}, {"publication-names", "p"}});
  const auto sent_after = [&](const std::string& statement) {
    db.exec(statement + "; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)");
    return read(client);
  };
  const std::string a = "I public.a new(id=1) old()";
  const std::string b = "I public.b new(id=1) old()";

  EXPECT_THAT(sent_after(""), ElementsAre(a));
  EXPECT_THAT(sent_after("ALTER PUBLICATION p SET TABLE b"), ElementsAre(b));
  EXPECT_THAT(sent_after("ALTER PUBLICATION p RENAME TO q"), IsEmpty());
  EXPECT_THAT(sent_after("ALTER PUBLICATION q RENAME TO p"), ElementsAre(b));
  EXPECT_THAT(sent_after("DROP PUBLICATION p"), IsEmpty());
  EXPECT_THAT(sent_after("CREATE PUBLICATION p FOR ALL TABLES"), ElementsAre(a, b));
  EXPECT_THAT(sent_after("ALTER PUBLICATION p SET (publish = 'truncate')"), IsEmpty());
  EXPECT_THAT(client.connection().take_notices(), ElementsAre(says("skipping publication")));
}

TEST_F(FiltersInWalsender, RowFilterThatFailsNamesItsTable) {
  if (db.server_major() < 15) GTEST_SKIP() << "row filters need PostgreSQL 15";
  db.exec("CREATE TABLE t (id int); CREATE PUBLICATION p FOR TABLE t WHERE (1 / id > 0)");
  const Slot slot(db);
  db.exec("INSERT INTO t VALUES (0)");
  const Diagnostic error = error_of([&] {
    stream(slot, {{"publication-names", "p"}}).read_until(flush_wal(db));
  });
  EXPECT_EQ(error.message, "division by zero");
  EXPECT_THAT(error.context, HasSubstr(R"(row filter of table "public"."t")"));
}

}  // namespace
}  // namespace wal2json::test
