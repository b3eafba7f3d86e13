#include "command/sources/wal2json/snapshots.h"

#include "command/base/json.h"
#include "command/sources/common/job_copies.h"
#include "command/sources/wal2json/piece_reader.h"
#include "wal2json/filter/snapshot_token.h"

namespace wal2json::command {
namespace {

// The server parses the options anew for each piece, so a long list of tables would make a first
// copy take the square of its length. The stream says when a table leaves that list.
PluginOptions options_for_pieces(const PluginOptions& options) {
  return options.parsed().include_schema_changes ? options.with("add-tables", "*.*") : options;
}

// Each entry starts with its table's OID.
Pins pins_of(const Pins& pins, Oid table) {
  return {pins.lower_bound(fmt::format("{}.", table)), pins.lower_bound(fmt::format("{};", table))};
}

class Snapshots final : public JobCopies {
 public:
  Snapshots(SessionContext& session, const CopySettings& settings, std::function<void()> wake,
            int& patience)
      : JobCopies(session.sql, settings, std::move(wake), patience),
        session_(session),
        piece_size_(settings.piece_size) {}

  void start(const CopyTask& task) override {
    const Pins pins = pins_for(task);
    PieceReader reader(session_.extension.value(),
                       keeps_pins_ ? with_pins(options_, pins) : options_, task, piece_size_,
                       pins.size());
    run(task.id, [reader = std::move(reader)](CopyJobs::Job& job) mutable { reader.run(job); });
  }

  bool is_outdated(const CopyTask& task, const PieceStart& piece) override {
    return pins_for(task).size() != piece.basis;
  }

 private:
  // A table has pins of its own for its ancestors' names, but is described as it is sent.
  Pins pins_for(const CopyTask& task) {
    session_.store_pins();
    Pins pins = pins_of(session_.checkpoint.pins, task.leaf);
    pins.merge(pins_of(session_.checkpoint.pins, task.sent_as));
    return pins;
  }

  SessionContext& session_;
  const PluginOptions options_ = options_for_pieces(session_.checkpoint.stream.options.value());
  const bool keeps_pins_ = session_.options().has("withheld-names");
  const uint64_t piece_size_;
};

}  // namespace

std::unique_ptr<CopyStream> take_snapshots(SessionContext& session, const CopySettings& settings,
                                           std::function<void()> wake, int& patience) {
  session.sql.listeners()[std::string(kStillReadingSqlstate)] = [](const std::string&) {};
  return std::make_unique<Snapshots>(session, settings, std::move(wake), patience);
}

std::optional<RowReading> read_one_row(SessionContext& session, const RowRequest& request) {
  if (!session.extension) return std::nullopt;
  session.store_pins();
  PluginOptions options = session.options().with("add-tables", "*.*");
  options.pairs.insert(options.pairs.end(), {{"piece-size", "1GB"}, {"piece-waits", "off"}});
  for (const auto& [column, value] : request.key) {
    options.pairs.insert(options.pairs.end(), {{"piece-column", column}, {"piece-value", value}});
  }
  std::string lines =
      session.extension->snapshot(session.sql, options, request.leaf, request.patience);
  const std::string token =
      json::to_string(json::find(record_in(lines, "snapshot_start"), "token"));
  return RowReading{snapshot_in(token), std::move(lines)};
}

}  // namespace wal2json::command
