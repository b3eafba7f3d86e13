#pragma once

// The plugin reports each pin in a notice, and honours it if it is given back in withheld-names.

#include <mutex>
#include <string>

#include "command/model/checkpoint.h"
#include "command/pg/connection.h"

namespace wal2json::command {

// Gathers the reports of several connections, on any thread. It must outlive them.
class PinReports {
 public:
  // Also to the connections that are made from this one.
  void listen_to(Connection& connection);

  // Those that have come since the last call.
  Pins take();

 private:
  std::mutex mutex_;
  Pins pins_;
};

// For a stream, `start` leaves out the pins that are still ahead. They would withhold a table from
// before the rename that made it secret, and consumers would never hear that it is gone.
PluginOptions with_pins(const PluginOptions& options, const Pins& pins, Lsn start = kNever);

}  // namespace wal2json::command
