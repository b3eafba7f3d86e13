#pragma once

// A slot being read. A thread of its own holds the connection, so the server gets its answers
// however long the destination takes, and it never hears of a position but through acknowledge().

#include <atomic>
#include <exception>
#include <string>
#include <thread>
#include <vector>

#include "reader/base/channel.h"
#include "reader/server/connection.h"
#include "reader/server/plugin.h"

namespace wal2json::reader {

struct Message {
  enum class Kind : uint8_t {
    kData,
    kKeepalive,  // the server has sent all that was committed before `lsn`
    kUrgent,     // likewise, and it waits for that to be acknowledged, as when it shuts down
    kFailure,
  };

  Kind kind = Kind::kData;
  Lsn lsn = 0;
  CopyData data;  // whose bytes are the plugin's
  std::exception_ptr failure;
};

class Replication {
 public:
  // The server leaves out the transactions that were committed before `start`.
  Replication(Connection connection, const std::string& slot, Lsn start,
              const PluginOptions& options);

  // Makes sure, for a few seconds at most, that the server has heard the last acknowledgement.
  ~Replication();
  Replication(const Replication&) = delete;
  Replication& operator=(const Replication&) = delete;

  std::vector<Message> receive(Milliseconds timeout) { return channel_.take(timeout); }
  void acknowledge(Lsn position);

 private:
  void serve(const std::stop_token& stop);
  void read_messages();
  void add_message(CopyData data);
  void send_status_if_due();
  void send_status(bool wants_answer);
  void say_goodbye();
  void wake() const;

  Connection connection_;
  Descriptor alarm_;
  Channel<Message> channel_;
  std::atomic<Lsn> acknowledged_ = 0;

  // Only the thread uses these.
  Milliseconds status_interval_ = 5s;
  Clock::time_point last_status_ = Clock::now();
  Lsn reported_ = 0;
  bool server_wants_answer_ = false;
  std::vector<Message> waiting_;
  size_t waiting_bytes_ = 0;

  std::jthread thread_;
};

}  // namespace wal2json::reader
