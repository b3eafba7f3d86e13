#pragma once

// Copies whose tasks are done by jobs, each with a thread and a connection of its own.

#include "command/pg/copy_jobs.h"

namespace wal2json::command {

class JobCopies : public CopyStream {
 public:
  // `patience` is how many times the usual silence to allow the server. It grows when that runs
  // out.
  JobCopies(Connection& sql, const CopySettings& settings, std::function<void()> wake,
            int& patience);

  bool has_idle_job() const final { return jobs_.has_idle_job(); }
  void abandon(uint64_t task) override { jobs_.abandon(task); }
  std::vector<Chunk> receive() override;

 protected:
  // `work` must own all that it uses, since a job can outlast the subclass.
  void run(uint64_t task, std::function<void(CopyJobs::Job&)> work);

 private:
  Connection& sql_;
  int& patience_;
  const Milliseconds longest_silence_;
  CopyJobs jobs_;
};

}  // namespace wal2json::command
