#pragma once

// Snapshots of several tables, side by side. Each job has a thread and a connection, and hands
// over whole lines, so the pieces of different tables can follow each other in any order.

#include <atomic>
#include <exception>
#include <string>
#include <thread>
#include <vector>

#include "reader/base/channel.h"
#include "reader/server/connection.h"

namespace wal2json::reader {

struct Piece {
  size_t task = 0;
  std::string lines;  // with a line break between each two
  bool is_last = false;
  std::exception_ptr failure;
};

class Snapshots {
 public:
  // Gives a task's SQL, which is a binary COPY of one text column. The jobs' threads call it.
  using Command = std::function<std::string(const Connection& connection, size_t task)>;

  Snapshots(const Connection& model, size_t tasks, Command command, size_t jobs);
  ~Snapshots();
  Snapshots(const Snapshots&) = delete;
  Snapshots& operator=(const Snapshots&) = delete;

  // Each task ends with one piece that is its last, or that is a failure.
  std::vector<Piece> receive(Milliseconds timeout) { return channel_.take(timeout); }

  const std::vector<int>& processes() const { return processes_; }

 private:
  void work(Connection& connection);
  void run(Connection& connection, size_t task);
  void hand_over(Piece piece);
  void throw_if_abandoned() const;

  size_t tasks_;
  Command command_;
  std::atomic<size_t> next_task_ = 0;
  std::atomic<bool> is_abandoned_ = false;
  Channel<Piece> channel_;
  std::vector<Connection> connections_;
  std::vector<int> processes_;
  std::vector<std::jthread> threads_;
};

}  // namespace wal2json::reader
