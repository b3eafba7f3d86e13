#include "command/sources/wal2json/snapshots.h"

#include "command/pg/replication.h"
#include "command/sources/wal2json/piece_reader.h"
#include "wal2json/filter/snapshot_token.h"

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

// The server parses the options anew for each piece, so a long list of tables would make a first
// copy take the square of its length. The stream says when a table leaves that list.
PluginOptions options_for_pieces(const PluginOptions& options) {
  return options.parsed().include_schema_changes ? options.with("add-tables", "*.*") : options;
}

// Each entry starts with its table's OID.
Pins pins_of(const Pins& pins, Oid table) {
  return {pins.lower_bound(fmt::format("{}.", table)), pins.lower_bound(fmt::format("{};", table))};
}

class Snapshots final : public CopyStream {
 public:
  Snapshots(SessionContext& session, const CopySettings& settings, std::function<void()> wake,
            int& patience)
      : session_(session),
        piece_size_(settings.piece_size),
        patience_(patience),
        jobs_(session.sql, settings, std::move(wake)) {}

  bool has_idle_job() const override { return jobs_.has_idle_job(); }

  void start(const CopyTask& task) override {
    const Pins pins = pins_for(task);
    PieceReader reader(session_.extension.value(),
                       keeps_pins_ ? with_pins(options_, pins) : options_, task, piece_size_,
                       pins.size());
    jobs_.start(task.id, [reader = std::move(reader)](CopyJobs::Job& job) mutable {
      try {
        reader.run(job);
      } catch (const ServerError& error) {
        rethrow_blaming_table(error);
      }
    });
  }

  void abandon(uint64_t task) override { jobs_.abandon(task); }

  std::vector<Chunk> receive() override {
    check_for_silence();
    return jobs_.receive();
  }

  bool shows_too_much(const CopyTask& task, const PieceStart& piece) override {
    return pins_for(task).size() != piece.pins;
  }

 private:
  // A table has pins of its own for its ancestors' names, but is described as it is sent.
  Pins pins_for(const CopyTask& task) {
    session_.store_pins();
    Pins pins = pins_of(session_.checkpoint.pins, task.leaf);
    pins.merge(pins_of(session_.checkpoint.pins, task.sent_as));
    return pins;
  }

  // A lock can hold a healthy server up for any time.
  void check_for_silence() {
    const Milliseconds limit = longest_silence_ * patience_;
    for (const int process : jobs_.take_silent_processes(limit)) {
      if (waits_for_lock(session_.sql, process)) continue;
      patience_ *= 2;
      throw no_answer_within(limit);
    }
  }

  SessionContext& session_;
  const PluginOptions options_ = options_for_pieces(session_.checkpoint.stream.options.value());
  const bool keeps_pins_ = session_.options().has("withheld-names");
  const uint64_t piece_size_;
  int& patience_;
  const Milliseconds longest_silence_ = read_timeouts(session_.sql).longest_silence;
  CopyJobs jobs_;
};

}  // namespace

std::unique_ptr<CopyStream> take_snapshots(SessionContext& session, const CopySettings& settings,
                                           std::function<void()> wake, int& patience) {
  session.sql.listeners()[std::string(kStillReadingSqlstate)] = [](const std::string&) {};
  return std::make_unique<Snapshots>(session, settings, std::move(wake), patience);
}

}  // namespace wal2json::command
