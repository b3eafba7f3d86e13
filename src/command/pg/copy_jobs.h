#pragma once

// COPY commands that run side by side. Each job has a thread and a connection, and hands over whole
// lines, so the chunks of different tasks can follow each other in any order.

#include <atomic>
#include <deque>
#include <string>
#include <thread>
#include <vector>

#include "command/base/channel.h"
#include "command/model/source.h"
#include "command/pg/connection.h"

namespace wal2json::command {

class CopyJobs {
 public:
  // Gives a task's SQL, which is a binary COPY of one text column. The jobs' threads call it.
  using Command = std::function<std::string(const Connection& connection, size_t task)>;

  // The jobs connect to the same server as `model`.
  CopyJobs(const Connection& model, size_t tasks, Command command, size_t jobs);
  ~CopyJobs();
  CopyJobs(const CopyJobs&) = delete;
  CopyJobs& operator=(const CopyJobs&) = delete;

  // Each task ends with its last rows or with a failure, even one that was abandoned. A chunk has a
  // line break between each two rows.
  std::vector<Chunk> receive(Milliseconds timeout) { return channel_.take(timeout); }

  void abandon(size_t task) { is_abandoned_[task] = true; }

  struct Silence {
    int process;
    size_t task;
  };

  // The jobs that have listened for that long, and heard nothing. Their time then starts again.
  std::vector<Silence> take_silences(Milliseconds limit);

  // Those of the server that work for the jobs.
  const std::vector<int>& processes() const { return processes_; }

 private:
  struct Job {
    explicit Job(Connection connection) : connection(std::move(connection)) {}

    Connection connection;
    std::atomic<size_t> task = 0;
    std::atomic<Milliseconds> silence = 0ms;
  };

  void work(Job& job);
  void run(Job& job);
  void hand_over(Chunk chunk);
  void throw_if_ending() const;

  Command command_;
  std::vector<std::atomic<bool>> is_abandoned_;  // for each task
  std::atomic<size_t> next_task_ = 0;
  std::atomic<bool> is_ending_ = false;
  Channel<Chunk> channel_;
  std::deque<Job> jobs_;
  std::vector<int> processes_;
  std::vector<std::jthread> threads_;
};

}  // namespace wal2json::command
