#include "command/sources/common/job_copies.h"

#include "command/pg/replication.h"

namespace wal2json::command {
namespace {

constexpr std::string_view kKeyHasChanged = "42P10";

bool waits_for_lock(Connection& sql, int process) {
  sql.limit_waits(10s);
  const Result found = sql.query(
      fmt::format("SELECT FROM pg_catalog.pg_locks WHERE pid = {} AND NOT granted", process));
  sql.limit_waits(0s);
  return found.rows() > 0;
}

// Whatever the server will refuse again is about the table, since the options have been accepted.
[[noreturn]] void rethrow_blaming_table(const ServerError& error) {
  if (error.sqlstate == kKeyHasChanged) throw KeyHasChanged(Error::kTable, error.what());
  if (error.sqlstate == kLockTimeout) {
    throw TableIsBusy(Error::kTable, error.what(),
                      "End the transaction that has long been writing to it, or holds its lock.");
  }
  if (error.kind == Error::kTransient) throw Error(error);
  throw Error(Error::kTable, error.what(),
              !error.remedy.empty() ? error.remedy
                                    : "Mend that, or leave the table out with -o filter-tables.");
}

}  // namespace

JobCopies::JobCopies(Connection& sql, const CopySettings& settings, std::function<void()> wake,
                     int& patience)
    : sql_(sql),
      patience_(patience),
      longest_silence_(read_timeouts(sql).longest_silence),
      jobs_(sql, settings, std::move(wake)) {}

// A lock can hold a healthy server up for any time.
std::vector<Chunk> JobCopies::receive() {
  const Milliseconds limit = longest_silence_ * patience_;
  for (const int process : jobs_.take_silent_processes(limit)) {
    if (waits_for_lock(sql_, process)) continue;
    patience_ *= 2;
    throw no_answer_within(limit);
  }
  return jobs_.receive();
}

void JobCopies::run(uint64_t task, std::function<void(CopyJobs::Job&)> work) {
  jobs_.start(task, [work = std::move(work)](CopyJobs::Job& job) {
    try {
      work(job);
    } catch (const ServerError& error) {
      rethrow_blaming_table(error);
    }
  });
}

}  // namespace wal2json::command
