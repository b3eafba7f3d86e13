#include "support/cluster.h"

#include <atomic>
#include <csignal>
#include <iostream>

#include "support/paths.h"
#include "support/text.h"
#include "support/wait.h"

namespace wal2json::test {
namespace {

Command cluster_script(const std::string& action, const std::vector<std::string>& arguments) {
  Command command = {"env", "PG_CONFIG=" + pg_config(),
                     "WAL2JSON_LIBRARY_DIR=" + library_dir().string(),
                     source_dir() / "scripts/cluster", action};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string quote_conninfo(const std::string& value) {
  return '\'' + backslashed(value, R"('\)") + '\'';
}

std::string new_database_name() {
  static std::atomic<int> count = 0;
  return "test_" + std::to_string(++count);
}

}  // namespace

Cluster::Cluster(const Settings& settings) : folder_(run(cluster_script("create", settings))) {
  try {
    start();
  } catch (...) {
    std::filesystem::remove_all(folder_);
    throw;
  }
}

Cluster::~Cluster() {
  if (server_) {
    server_->signal(SIGQUIT);
    server_->wait();
  }
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string Cluster::conninfo(const std::string& database) const {
  return "host=" + quote_conninfo(folder_) +
         " hostaddr='' port=5432 user=postgres dbname=" + quote_conninfo(database);
}

Connection Cluster::connect(const std::string& database) const {
  return Connection(conninfo(database));
}

void Cluster::start() {
  if (server_ && server_->running()) throw std::logic_error("the server is already running");
  server_.emplace(cluster_script("serve", {folder_}));
  wait_until_ready();
}

void Cluster::stop() {
  end_server(SIGINT);
}

void Cluster::crash() {
  end_server(SIGQUIT);
}

void Cluster::restart() {
  stop();
  start();
}

void Cluster::wait_until_ready() {
  wait_until("the server to accept connections", [this] {
    if (!server_) throw std::logic_error("the server is stopped");
    if (!server_->running()) {
      throw std::runtime_error("the server ended:\n" + server_->errors() + log());
    }
    return PQping(conninfo().c_str()) == PQPING_OK;
  });
}

std::string Cluster::log() const {
  return read_file(folder_ / "server.log");
}

void Cluster::end_server(int signal) {
  if (!server_) return;
  server_->signal(signal);
  wait_until("the server to stop", [this] { return !server_->running(); });
  server_.reset();
}

Database::Database(Cluster& cluster, const std::string& clauses)
    : cluster_(cluster), name_(new_database_name()) {
  cluster_.wait_until_ready();
  cluster_.connect().exec("CREATE DATABASE " + name_ + " TEMPLATE template0 " + clauses);
}

Database::~Database() {
  try {
    drop();
  } catch (const std::exception& error) {
    std::cerr << "could not drop the database " << name_ << ": " << error.what() << '\n';
  }
}

void Database::drop() {
  cluster_.wait_until_ready();
  Connection admin = cluster_.connect();
  // Left behind, a prepared transaction would block every later slot's creation.
  for (const std::string& gid :
       admin.column("SELECT gid FROM pg_prepared_xacts WHERE database = $1", {name_})) {
    connect().exec("ROLLBACK PREPARED " + quote_literal(gid));
  }
  wait_until("the connections to " + name_ + " to end", [&] {
    return admin
        .query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", {name_})
        .empty();
  });
  admin.exec("DROP DATABASE " + name_);
  admin.exec(
      "SELECT pg_replication_origin_drop(roname) FROM pg_replication_origin WHERE "
      "starts_with(roname, $1)",
      {name_ + '_'});
}

}  // namespace wal2json::test
