// Decoding on a second server: a hot standby, and a standby that takes over from its primary.

#include <gmock/gmock.h>

#include <fstream>

#include "support/change_lines.h"
#include "support/paths.h"
#include "support/server_test.h"

namespace wal2json::test {
namespace {

using testing::ElementsAre;

class Standby : public testing::Test {
 protected:
  void start_standby(int needed_major) {
    if (db.server_major() < needed_major) GTEST_SKIP() << "needs PostgreSQL " << needed_major;
    db.exec("CREATE TABLE t (id int PRIMARY KEY, n int, secret text)");
    db.exec("CREATE PUBLICATION p FOR TABLE t");

    // A base backup takes the place of the new cluster's data, but not of its settings.
    standby.emplace(Settings{"hot_standby_feedback = on"}).stop();
    const auto data = standby->folder() / "data";
    const std::string settings = read_file(data / "postgresql.conf");
    std::filesystem::remove_all(data);
    run({server_program("pg_basebackup"), "--dbname", primary.conninfo(), "--pgdata", data,
         "--write-recovery-conf", "--create-slot", "--slot=standby", "--checkpoint=fast",
         "--no-sync"});
    std::ofstream(data / "postgresql.conf") << settings;
    run({"chown", "-R", "--reference", standby->folder(), data});
    standby->start();
  }

  static ReplicationClient stream(const Cluster& cluster, int format) {
    ReplicationClient client(cluster.conninfo());
    client.start("reader", {{"format-version", std::to_string(format)},
                            {"publication-names", "p"},
                            {"filter-columns", "public.t.secret"}});
    return client;
  }

  // Makes a slot on the standby, which waits until the primary logs which transactions are running.
  void create_slot_on_standby() {
    Connection creator = standby->connect();
    creator.send("SELECT pg_create_logical_replication_slot('reader', 'wal2json')");
    wait_until("the slot on the standby", [&] {
      db.exec("SELECT pg_log_standby_snapshot()");
      return !creator.busy();
    });
    creator.finish();
  }

  void wait_for_replay(Lsn position) {
    Connection connection = standby->connect();
    wait_until("the standby to replay", [&] {
      return Lsn::parse(connection.value("SELECT pg_last_wal_replay_lsn()")) >= position;
    });
  }

  // Gives a connection to the new primary.
  Connection fail_over() {
    wait_for_replay(flush_wal(db));
    primary.crash();
    Connection promoted = standby->connect();
    EXPECT_EQ(promoted.value("SELECT pg_promote()"), "t");
    return promoted;
  }

  Cluster primary;
  Connection db = primary.connect();
  std::optional<Cluster> standby;
};

class HotStandby : public Standby {
  void SetUp() override { start_standby(16); }
};

class FailoverSlot : public Standby {
  void SetUp() override { start_standby(17); }
};

TEST_F(HotStandby, DecodesThePrimarysChangesAndCarriesOnWhenPromoted) {
  create_slot_on_standby();
  db.exec("INSERT INTO t VALUES (1, 1, 'hidden')");
  db.exec("ALTER TABLE t RENAME n TO m; UPDATE t SET m = 2");
  db.exec("VACUUM pg_attribute");
  const Lsn end = flush_wal(db);
  for (const int format : {1, 2, 3}) {
    ReplicationClient client = stream(*standby, format);
    EXPECT_THAT(
        JsonReader(client.read_until(end), format).lines,
        ElementsAre("I public.t new(id=1 n=1) old()", "U public.t new(id=1 m=2) old(id=1)"));
    client.stop();
  }

  ReplicationClient client = stream(*standby, 3);
  client.read_until(end);
  Connection promoted = fail_over();
  promoted.exec("DELETE FROM t");
  EXPECT_THAT(JsonReader(client.read_until(flush_wal(promoted)), 3).lines,
              ElementsAre("D public.t new() old(id=1)"));
}

TEST_F(FailoverSlot, ResumesAfterTheLastAcknowledgedChange) {
  db.exec("ALTER SYSTEM SET synchronized_standby_slots = 'standby'");
  db.exec("SELECT pg_reload_conf()");
  db.exec("SELECT pg_create_logical_replication_slot('reader', 'wal2json', failover => true)");
  const auto acknowledge_all = [&] {
    const Lsn end = flush_wal(db);
    ReplicationClient client = stream(primary, 3);
    const Messages messages = client.read_until(end);
    client.acknowledge(end);
    client.stop();
    return JsonReader(messages, 3).lines;
  };
  db.exec("INSERT INTO t VALUES (1, 1, 'hidden')");
  EXPECT_THAT(acknowledge_all(), ElementsAre("I public.t new(id=1 n=1) old()"));

  // The copy becomes permanent only once the slot has moved past where the standby first saw it.
  Connection watcher = standby->connect();
  watcher.exec("ALTER SYSTEM SET sync_replication_slots = on");
  wait_until("the slot to reach the standby", [&] {
    db.exec("SELECT pg_log_standby_snapshot()");
    acknowledge_all();
    wait_for_replay(flush_wal(db));
    watcher.exec("SELECT pg_reload_conf()");  // also cuts short the worker's sleep
    return !watcher.query("SELECT FROM pg_replication_slots WHERE synced AND NOT temporary")
                .empty();
  });

  db.exec("INSERT INTO t VALUES (2, 2, 'hidden')");
  db.exec("ALTER TABLE t RENAME n TO m");
  Connection promoted = fail_over();
  promoted.exec("INSERT INTO t VALUES (3, 3, 'hidden')");
  EXPECT_THAT(JsonReader(stream(*standby, 3).read_until(flush_wal(promoted)), 3).lines,
              ElementsAre("I public.t new(id=2 n=2) old()", "I public.t new(id=3 m=3) old()"));
}

}  // namespace
}  // namespace wal2json::test
