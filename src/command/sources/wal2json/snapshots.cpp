#include "command/sources/wal2json/snapshots.h"

#include "command/base/json.h"
#include "command/pg/catalog.h"
#include "command/pg/copy_jobs.h"
#include "command/pg/replication.h"
#include "command/pg/slots.h"
#include "command/sources/wal2json/classic.h"

namespace wal2json::command {
namespace {

constexpr std::string_view kLockTimeout = "55P03";

std::string_view marker_of(const Chunk& first) {
  return std::string_view(first.bytes).substr(0, first.bytes.find('\n'));
}

bool waits_for_lock(Connection& sql, int process) {
  sql.limit_waits(10s);
  const Result found = sql.query(
      fmt::format("SELECT FROM pg_catalog.pg_locks WHERE pid = {} AND NOT granted", process));
  sql.limit_waits(0s);
  return found.rows() > 0;
}

class Snapshots final : public CopyStream {
 public:
  Snapshots(SessionContext& session, std::vector<CopyTask> tasks, size_t jobs, int& patience)
      : session_(session),
        patience_(patience),
        options_(session.options()),
        tasks_(std::move(tasks)),
        deadlocks_(session.sql),
        jobs_(session.sql, tasks_.size(), std::bind_front(&Snapshots::command, this), jobs) {}

  std::vector<Chunk> receive(Milliseconds timeout) override {
    deadlocks_.look(jobs_.processes());
    check_for_silence();
    std::vector<Chunk> chunks = jobs_.receive(timeout);
    for (Chunk& chunk : chunks) {
      if (chunk.failure) chunk.failure = blaming_table(chunk.failure);
    }
    return chunks;
  }

  Snapshot open(const Chunk& chunk) override {
    const std::string_view marker = marker_of(chunk);
    if (options_.format_version() < 3) {
      unannounced_ = chunk.task;
      return {token_in_marker(marker), read_moment(session_.sql).position,
              tasks_[chunk.task].table.sent_as};
    }
    if (json::to_lsn(json::find(marker, "lsn")) < session_.checkpoint.position) {
      throw Error(Error::kTransient,
                  "the server is behind the destination, so its snapshot is too old");
    }
    return {json::to_string(json::find(marker, "token")), json::to_lsn(json::find(marker, "until")),
            static_cast<Oid>(json::to_number(json::find(marker, "oid")))};
  }

  void read(const Chunk& chunk, const TakeChange& take) override {
    std::string_view lines = chunk.bytes;
    if (std::exchange(unannounced_, std::nullopt) == chunk.task) {
      announce(chunk, take);
      lines.remove_prefix(std::min(lines.size(), marker_of(chunk).size() + 1));
    }
    session_.parser.read(lines, Change::From::kCopy, take);
    session_.has_new_copy |= chunk.kind == Chunk::Kind::kLastRows;
  }

  void abandon(size_t task) override { jobs_.abandon(task); }

 private:
  // A lock or a row filter can hold a healthy server up for any time.
  void check_for_silence() {
    const Milliseconds limit = longest_silence_ * patience_;
    for (const auto& [process, task] : jobs_.take_silences(limit)) {
      if (!tasks_[task].table.row_filter.empty() || waits_for_lock(session_.sql, process)) continue;
      patience_ *= 2;
      throw Error(Error::kTransient,
                  fmt::format("the server has not answered for {} s", limit.count() / 1000));
    }
  }

  std::string command(const Connection& connection, size_t task) const {
    const std::string copy =
        session_.extension.value().snapshot_command(connection, options_, tasks_[task].table.oid);
    return tasks_[task].may_wait ? copy : "SET LOCAL lock_timeout = '10s';" + copy;
  }

  // Whatever the server will refuse again is about the table, since the options have been accepted.
  static std::exception_ptr blaming_table(const std::exception_ptr& failure) try {
    std::rethrow_exception(failure);
  } catch (const ServerError& error) {
    if (error.kind == Error::kTransient && error.sqlstate != kLockTimeout) return failure;
    return std::make_exception_ptr(Error(Error::kTable, error.what(), remedy_for(error)));
  } catch (...) {
    return failure;
  }

  static std::string remedy_for(const ServerError& error) {
    if (error.sqlstate == kLockTimeout)
      return "End the transaction that has long been writing to it, or holds its lock.";
    return !error.remedy.empty() ? error.remedy
                                 : "Mend that, or leave the table out with -o filter-tables.";
  }

  // A snapshot in format 1 or 2 does not name its table, and does not discard the earlier rows.
  void announce(const Chunk& first, const TakeChange& take) {
    const CopyTask& task = tasks_[first.task];
    const Oid oid = task.table.sent_as;
    const auto found = look_up_tables(session_.sql, {oid}, parsed_.format_version);
    if (!found.empty() && found.at(oid).name != task.table.name_sent_as) {
      throw Error(Error::kTransient,
                  fmt::format("table {} was renamed while it waited for its copy",
                              task.table.label_sent_as));
    }
    const TableName& name = found.empty() ? task.table.name_sent_as : found.at(oid).sent_name;
    take({.kind = Change::Kind::kCopyStart,
          .from = Change::From::kCopy,
          .is_nested = true,
          .table = &session_.parser.table_named(name.json()),
          .oid = oid});
    session_.parser.read(marker_of(first), Change::From::kCopy, take);
    if (parsed_.include_schema_changes) {
      const std::string naming = fmt::format(R"({{"action":"R",{},"oid":{}}})", name.json(), oid);
      session_.parser.read(make_schema_message(parsed_.format_version, naming), Change::From::kCopy,
                           take);
    }
    if (!task.replaces_rows) return;
    const std::string json_name =
        parsed_.include_schemas ? name.json() : R"("table":)" + json::quote(name.table);
    session_.parser.read(make_truncate(marker_of(first), json_name), Change::From::kCopy, take);
  }

  SessionContext& session_;
  int& patience_;
  const Milliseconds longest_silence_ = read_timeouts(session_.sql).longest_silence;
  const PluginOptions options_;
  const Options parsed_ = options_.parsed();
  const std::vector<CopyTask> tasks_;
  std::optional<size_t> unannounced_;  // the task that has just been opened
  DeadlockWatch deadlocks_;
  CopyJobs jobs_;
};

}  // namespace

std::unique_ptr<CopyStream> take_snapshots(SessionContext& session, std::vector<CopyTask> tasks,
                                           size_t jobs, int& patience) {
  return std::make_unique<Snapshots>(session, std::move(tasks), jobs, patience);
}

}  // namespace wal2json::command
