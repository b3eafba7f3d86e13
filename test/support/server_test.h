#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "support/cluster.h"
#include "support/connection.h"
#include "support/replication.h"
#include "support/slot.h"

namespace wal2json::test {

// The fixture for tests that need a server. Each test gets a new database, and fails if the server
// crashes during it.
//
//   using Inserts = ServerTest;
//   TEST_F(Inserts, AreSent) {
//     db.exec("CREATE TABLE t (id int)");
//     const Slot slot(db);
//     db.exec("INSERT INTO t VALUES (1)");
//     EXPECT_THAT(slot.get({{"format-version", "2"}}), SizeIs(3));
//   }
class ServerTest : public testing::Test {
 protected:
  // On the cluster that tests share, whose settings must be left as they are.
  ServerTest();
  // On a cluster of the test's own, which takes about a second to make.
  explicit ServerTest(const Settings& settings);
  ~ServerTest() override;

  // What the server has logged since the test began.
  std::string server_log() const;

  // A replication client that is already streaming from the slot.
  ReplicationClient stream(const Slot& slot, const Options& options = {}, Lsn from = {}) const;

  // Waits until a statement sent in the background is stuck behind a lock.
  void wait_until_blocked(const Connection& connection) const;

 private:
  explicit ServerTest(std::unique_ptr<Cluster> own_cluster);

  std::unique_ptr<Cluster> own_cluster_;

 protected:
  Cluster& cluster;
  Database database;
  Connection db;  // after a restart: db = database.connect()

 private:
  size_t log_start_;
};

}  // namespace wal2json::test
