#pragma once

// The threads and connections that copy tables side by side. Each job does one task at a time.

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "command/base/channel.h"
#include "command/model/copies.h"
#include "command/pg/connection.h"

namespace wal2json::command {

class CopyJobs {
 public:
  // What a task has to work with, on its job's thread.
  class Job {
   public:
    Job(CopyJobs& jobs, Connection connection) : jobs_(jobs), connection_(std::move(connection)) {}

    const Connection& connection() const { return connection_; }
    Result query(const std::string& sql);

    // Hands over each message of a COPY.
    void copy(const std::string& sql, const std::function<void(std::string_view)>& take);

    // It waits while the engine is behind, and for as long as the bytes take at the allowed rate.
    void hand_over(Chunk chunk);

    bool is_abandoned() const { return is_abandoned_; }

   private:
    friend CopyJobs;

    void serve();
    void watch();
    void wait_for_rows();

    CopyJobs& jobs_;
    Connection connection_;
    const int process_ = connection_.process();
    std::function<void(Job&)> work_;  // empty while it is idle
    uint64_t task_ = 0;
    std::atomic<bool> is_abandoned_ = false;
    bool is_cancelled_ = false;
    bool is_flowing_ = false;
    std::atomic<Milliseconds> silence_ = 0ms;
    std::jthread thread_;
  };

  // The jobs connect to the same server as `model`, when they are first needed.
  CopyJobs(const Connection& model, const CopySettings& settings, std::function<void()> wake);
  ~CopyJobs();
  CopyJobs(const CopyJobs&) = delete;
  CopyJobs& operator=(const CopyJobs&) = delete;

  bool has_idle_job() const;

  // What `work` throws becomes the task's last chunk.
  void start(uint64_t task, std::function<void(Job&)> work);
  void abandon(uint64_t task);

  std::vector<Chunk> receive() { return channel_.take(0ms); }

  // The server's processes that a job has heard nothing from for that long. Their time then starts
  // again.
  std::vector<int> take_silent_processes(Milliseconds limit);

 private:
  void put(Chunk chunk);
  void wait_for_rate(size_t bytes);
  void throw_if_ending() const;

  const Connection& model_;
  const CopySettings settings_;
  const std::function<void()> wake_;
  Channel<Chunk> channel_;

  mutable std::mutex mutex_;  // of each job's work, and of the time below
  std::condition_variable has_news_;
  Clock::time_point paid_until_;  // by when the rate allows all that has been read
  std::atomic<bool> is_ending_ = false;
  std::list<Job> jobs_;
};

}  // namespace wal2json::command
