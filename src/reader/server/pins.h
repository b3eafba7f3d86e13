#pragma once

// A pin is a name by which a table or a column is withheld or hashed. The plugin reports each in a
// notice, and goes on honouring it after a rename if it is given back in `withheld-names`.

#include <map>
#include <mutex>
#include <string>

#include "reader/server/connection.h"

namespace wal2json::reader {

struct Pin {
  Oid table = 0;
  std::string hash_key;  // the key's fingerprint, if the column is hashed

  bool operator==(const Pin&) const = default;
};

// By their entries.
using Pins = std::map<std::string, Pin>;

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

}  // namespace wal2json::reader
