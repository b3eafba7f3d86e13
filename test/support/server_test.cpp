#include "support/server_test.h"

#include <utility>

#include "support/wait.h"

namespace wal2json::test {
namespace {

constexpr size_t kLogTail = 4000;

Cluster& shared_cluster() {
  static Cluster cluster;
  return cluster;
}

bool shows_crash(const std::string& log) {
  return log.find("terminating any other active server processes") != std::string::npos;
}

}  // namespace

ServerTest::ServerTest() : ServerTest(std::unique_ptr<Cluster>()) {}

ServerTest::ServerTest(const Settings& settings)
    : ServerTest(std::make_unique<Cluster>(settings)) {}

ServerTest::ServerTest(std::unique_ptr<Cluster> own_cluster)
    : own_cluster_(std::move(own_cluster)),
      cluster(own_cluster_ ? *own_cluster_ : shared_cluster()),
      database(cluster),
      db(database.connect()),
      log_start_(cluster.log().size()) {}

ServerTest::~ServerTest() {
  // Once the server has answered, it has also logged any process that died before.
  PQping(cluster.conninfo().c_str());
  const std::string log = server_log();
  if (!shows_crash(log)) return;
  ADD_FAILURE() << "The server crashed:\n"
                << log.substr(log.size() - std::min(log.size(), kLogTail));
}

std::string ServerTest::server_log() const {
  return cluster.log().substr(log_start_);
}

ReplicationClient ServerTest::stream(const Slot& slot, const Options& options, Lsn from) const {
  ReplicationClient client(database.conninfo());
  client.start(slot.name(), options, from);
  return client;
}

void ServerTest::wait_until_blocked(const Connection& connection) const {
  Connection observer = database.connect();
  const std::string pid = std::to_string(connection.backend_pid());
  wait_until("backend " + pid + " to block", [&] {
    return observer.value("SELECT cardinality(pg_blocking_pids($1))", {pid}) != "0";
  });
}

}  // namespace wal2json::test
