#pragma once

// A slot being read. A thread of its own holds the connection, so the server gets its answers
// however long the destination takes, and it never hears of a position but through acknowledge().
// The thread gives the connection up if the server falls silent, or waits for it to shut down.
// In a backlog, a receiver that has nothing to do reads the connection itself.

#include <atomic>
#include <exception>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "command/base/channel.h"
#include "command/model/source.h"
#include "command/pg/connection.h"

namespace wal2json::command {

struct Timeouts {
  Milliseconds between_statuses;
  Milliseconds longest_silence;  // of the server's
};

// Both follow from wal_sender_timeout.
Timeouts read_timeouts(Connection& connection);

class Replication {
 public:
  struct Request {
    std::string slot;
    Lsn start = 0;  // the server leaves out the transactions that were committed before it
    std::vector<std::pair<std::string, std::string>> options;  // of the slot's plugin
    int patience = 1;  // how many times the usual silence to allow the server
  };

  // `sql` is another session on that server. It is only watched, since a shutdown ends it first.
  Replication(Connection connection, const Connection& sql, const Request& request);

  // Makes sure, for a few seconds at most, that the server has heard the last acknowledgement.
  ~Replication();
  Replication(const Replication&) = delete;
  Replication& operator=(const Replication&) = delete;

  // It does not look into the plugin's bytes, so it calls all batches with changes unfinished.
  std::vector<Batch> receive(Milliseconds timeout);
  void wake_receiver() { channel_.wake(); }
  void acknowledge(Lsn position);
  bool has_timed_out() const { return has_timed_out_; }

 private:
  std::vector<Batch> read_for_receiver(bool may_wait);
  void serve(const std::stop_token& stop);
  void wait(std::unique_lock<std::mutex>& lock, std::chrono::nanoseconds longest,
            bool ends_at_input);
  void read_messages();
  size_t take_messages();
  void add_message(CopyData data);
  void send_status_if_due();
  void send_status(bool wants_answer);
  void check_for_silence();
  void check_for_shutdown() const;
  void say_goodbye();
  void wake() const;

  Connection connection_;
  Descriptor sql_socket_;
  Descriptor alarm_;
  Channel<Batch> channel_;
  std::atomic<Lsn> acknowledged_ = 0;
  std::atomic<bool> has_timed_out_ = false;

  // Only the receiver uses these.
  bool is_flowing_ = false;
  Clock::time_point gathered_at_;

  // It guards the connection, and all that follows.
  std::mutex mutex_;
  Clock::time_point left_to_receiver_until_;
  std::exception_ptr failure_;
  Milliseconds status_interval_{};
  Clock::time_point last_status_ = Clock::now();
  Milliseconds longest_silence_{};
  Clock::time_point last_heard_ = Clock::now();
  Clock::time_point last_progress_ = Clock::now();  // when a change came, or was acknowledged
  Lsn received_;                                    // the furthest position that has come
  Lsn reported_ = 0;
  bool server_wants_answer_ = false;
  std::vector<Batch> waiting_;
  size_t waiting_bytes_ = 0;

  std::jthread thread_;
};

}  // namespace wal2json::command
