#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/connection.h"
#include "support/process.h"

namespace wal2json::test {

// Lines of postgresql.conf, such as "wal_sender_timeout = '2s'".
using Settings = std::vector<std::string>;

// A running throwaway server, made by scripts/cluster, that can load the libraries of
// library_dir(). The server ends with the thread that started it, even if that one is killed.
class Cluster {
 public:
  explicit Cluster(const Settings& settings = {});
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  std::string conninfo(const std::string& database = "postgres") const;
  Connection connect(const std::string& database = "postgres") const;

  void start();
  // A fast shutdown. It waits for replication clients to acknowledge, so close them first.
  void stop();
  // Ends the server with no checkpoint, so that start() has to recover.
  void crash();
  void restart();
  // Waits until connections are accepted, as after a backend was killed.
  void wait_until_ready();

  std::string log() const;
  const std::filesystem::path& folder() const { return folder_; }

 private:
  void end_server(int signal);

  std::filesystem::path folder_;
  std::optional<Process> server_;
};

// A new database, dropped at the end together with its slots, its connections and the replication
// origins whose names start with its own and an underscore.
class Database {
 public:
  // The clauses follow CREATE DATABASE, as in "ENCODING 'LATIN1'".
  explicit Database(Cluster& cluster, const std::string& clauses = "");
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  const std::string& name() const { return name_; }
  std::string conninfo() const { return cluster_.conninfo(name_); }
  Connection connect() const { return cluster_.connect(name_); }

 private:
  void drop();

  Cluster& cluster_;
  std::string name_;
};

}  // namespace wal2json::test
