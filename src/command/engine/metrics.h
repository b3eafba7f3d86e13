#pragma once

// Figures for Prometheus. The stream only sets plain counters, and the work is done when they are
// asked for, on another thread.

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "command/model/destination.h"
#include "command/pg/connection.h"

namespace wal2json::command {

struct MetricsSettings {
  std::string listen_address;  // empty if they are not served
  Address server;
  std::string slot;
  bool are_names_utf8 = true;  // and not in the database's encoding
};

class Metrics {
 public:
  using Time = std::chrono::system_clock::time_point;

  // Starts to serve them, if the settings have an address.
  explicit Metrics(const MetricsSettings& settings);
  ~Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;

  bool are_served() const { return server_ != nullptr; }
  void count_row(Table& table, size_t bytes);

  bool has_stored_changes = false;
  std::atomic<uint64_t> streaming = 0;
  std::atomic<uint64_t> reconnects = 0;
  std::atomic<uint64_t> tables_set_aside = 0;
  std::atomic<uint64_t> snapshot_tables_left = 0;
  std::atomic<uint64_t> snapshot_rows = 0;
  std::atomic<uint64_t> snapshot_estimated_rows = 0;
  CallCounters receiver;
  std::atomic<Time> behind_since;  // Time() if the destination has all that was received

 private:
  class Server;
  using Tables = std::map<std::pair<std::string, std::string>, TableCounters>;

  std::mutex mutex_;
  Tables tables_;
  std::shared_ptr<Server> server_;
};

}  // namespace wal2json::command
