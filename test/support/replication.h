#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>

#include "support/connection.h"
#include "support/slot.h"
#include "support/wait.h"

namespace wal2json::test {

struct Keepalive {
  Lsn wal_end;  // how far the server has decoded
  bool reply_requested = false;
};

using Event = std::variant<Message, Keepalive>;

// A client of the streaming replication protocol. It answers the server's pings while it reads,
// and acknowledges only what it is told to. Destroying it drops the connection with no goodbye.
class ReplicationClient {
 public:
  explicit ReplicationClient(const std::string& conninfo);

  // For SET before start(), notices, and the walsender's pid.
  Connection& connection() { return connection_; }

  // The server opens the stream before it starts the plugin, so the error for a bad option comes
  // from the first read, as SqlError.
  void start(const std::string& slot, const Options& options = {}, Lsn from = {});

  // The next event; nothing if none comes in time.
  std::optional<Event> next(std::chrono::milliseconds limit = kPatience);
  Message next_message();
  // Every message until the server has decoded up to a position, such as that of flush_wal().
  Messages read_until(Lsn position);

  void acknowledge(Lsn position);

  // Ends the stream in order. On return the slot is free and acknowledgements have taken effect.
  void stop();

 private:
  std::optional<std::string> read_packet(Clock::time_point deadline);
  void send_status(bool request_reply);

  Connection connection_;
  Lsn acknowledged_;
  bool checks_schema_ = false;
};

}  // namespace wal2json::test
