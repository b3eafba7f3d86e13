// The ways in which a consumer gets changes: SQL, the replication protocol and pg_recvlogical.

#include <gmock/gmock.h>

#include "support/paths.h"
#include "support/process.h"
#include "support/server_test.h"

namespace wal2json::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const Options kRowsOnly = {{"format-version", "2"}, {"include-transaction", "off"}};

std::string inserted(int id) {
  return R"({"action":"I","schema":"public","table":"t","columns":[{"name":"id","type":"integer",)"
         R"("value":)" +
         std::to_string(id) + "}]}";
}

class Delivery : public ServerTest {
 protected:
  Delivery() { db.exec("CREATE TABLE t (id int PRIMARY KEY)"); }
  explicit Delivery(const Settings& settings) : ServerTest(settings) {
    db.exec("CREATE TABLE t (id int PRIMARY KEY)");
  }

  Lsn insert(int id) {
    db.exec("INSERT INTO t VALUES ($1)", {std::to_string(id)});
    return flush_wal(db);
  }
};

TEST_F(Delivery, PeekLeavesWhatGetConsumes) {
  const Slot slot(db);
  insert(1);
  EXPECT_THAT(data_of(slot.peek(kRowsOnly)), ElementsAre(inserted(1)));
  EXPECT_THAT(data_of(slot.peek(kRowsOnly, {.binary = true})), ElementsAre(inserted(1)));
  EXPECT_THAT(data_of(slot.get(kRowsOnly)), ElementsAre(inserted(1)));
  EXPECT_THAT(slot.get(kRowsOnly), IsEmpty());
}

TEST_F(Delivery, StreamResumesAfterWhatWasAcknowledged) {
  const Slot slot(db);
  const Lsn first = insert(1);
  const Lsn second = insert(2);

  ReplicationClient client = stream(slot, kRowsOnly);
  EXPECT_THAT(data_of(client.read_until(second)), ElementsAre(inserted(1), inserted(2)));
  client.acknowledge(first);
  client.stop();

  EXPECT_EQ(slot.confirmed_lsn(), first);
  EXPECT_THAT(data_of(stream(slot, kRowsOnly).read_until(second)), ElementsAre(inserted(2)));
}

TEST_F(Delivery, StreamStartsWhereTheClientAsks) {
  const Slot slot(db);
  const Lsn first = insert(1);
  ReplicationClient client = stream(slot, kRowsOnly, first);
  insert(2);
  EXPECT_EQ(client.next_message().data, inserted(2));
}

TEST_F(Delivery, BadOptionConsumesNothing) {
  const Slot slot(db);
  const Lsn end = insert(1);
  const Options bad = {{"no-such-option", "1"}};
  EXPECT_THAT(error_of([&] { slot.get(bad); }).message, HasSubstr("no-such-option"));
  EXPECT_THAT(error_of([&] { stream(slot, bad).read_until(end); }).message,
              HasSubstr("no-such-option"));
  slot.wait_until_free();
  EXPECT_THAT(data_of(slot.get(kRowsOnly)), ElementsAre(inserted(1)));
}

TEST_F(Delivery, PgRecvlogicalCreatesASlotAndWritesALineForEachMessage) {
  const std::string program = server_program("pg_recvlogical");
  run({program, "-d", database.conninfo(), "--slot=smoke", "--create-slot", "-P", "wal2json"});
  insert(1);
  const Lsn end = insert(2);
  EXPECT_EQ(run({program, "-d", database.conninfo(), "--slot=smoke", "--start", "--no-loop",
                 "--endpos=" + end.text(), "--file=-", "-o", "format-version=2", "-o",
                 "include-transaction=off"}),
            inserted(1) + '\n' + inserted(2));
}

class DeliveryOnOwnCluster : public Delivery {
 protected:
  DeliveryOnOwnCluster() : Delivery(Settings{}) {}
};

TEST_F(DeliveryOnOwnCluster, ChangesSurviveARestartAndACrash) {
  const Slot slot(db);
  insert(1);
  cluster.restart();
  db = database.connect();
  insert(2);
  cluster.crash();
  cluster.start();
  db = database.connect();
  EXPECT_THAT(server_log(), HasSubstr("automatic recovery in progress"));
  EXPECT_THAT(data_of(slot.get(kRowsOnly)), ElementsAre(inserted(1), inserted(2)));
}

}  // namespace
}  // namespace wal2json::test
