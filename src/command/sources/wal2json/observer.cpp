#include "command/sources/wal2json/observer.h"

#include "command/pg/catalog.h"
#include "command/sources/wal2json/slot_stream.h"

namespace wal2json::command {
namespace {

class PluginObserver final : public Observer {
 public:
  PluginObserver(const SourceSettings& settings, Connection sql, Checkpoint checkpoint)
      : slot_(settings.slot),
        settings_(settings),
        checkpoint_(std::move(checkpoint)),
        context_{{.settings = settings_,
                  .checkpoint = checkpoint_,
                  .sql = std::move(sql),
                  .parser = Parser(3, false, settings.takes_snapshots)},
                 stored_} {
    context_.pin_reports.listen_to(sql_);
    context_.extension = Extension::find(sql_);
    if (!context_.extension) throw Extension::absence(sql_, "verify");
    settings_.slot = copy_slot(context_, slot_);
    stream_ = follow_slot(context_, xids_, patience_);
  }

  Lsn now() override { return flushed_moment(sql_).position; }

  std::vector<SelectedTable> tables() override {
    return context_.extension.value().tables(sql_, context_.options());
  }

  bool is_followed() override { return has_reader(sql_, slot_); }

  // A scan that is given up leaves its connection unfit for the next.
  void scan(Oid table, bool /*with_unsent*/, const TakeChange& take) override try {
    Connection reader =
        reader_ ? *std::exchange(reader_, {}) : sql_.another(Connection::Mode::kSql);
    Parser parser(3, false);
    const TakeChange complete = [&](const Change& change) {
      if (change.kind == Change::Kind::kSchema) look_up_delimiters(sql_, change.table->schema);
      take(change);
    };
    reader.copy_out(context_.extension.value().snapshot_command(reader, context_.options(), table),
                    [&](std::string_view message) {
                      parser.read(field_of(message), Change::From::kCopy, complete);
                    });
    reader_ = std::move(reader);
  } catch (const ServerError& error) {
    if (error.kind == Error::kTransient && !error.sqlstate.starts_with("40")) throw;
    throw Error(Error::kTable, error.what(), error.remedy);
  }

  ChangeStream& changes() override { return *stream_; }
  Lsn start() const override { return checkpoint_.position; }

 private:
  const std::string slot_;
  SourceSettings settings_;
  Checkpoint checkpoint_;
  const Entries stored_;
  SessionContext context_;
  Connection& sql_ = context_.sql;
  XidWatch xids_{sql_, checkpoint_, false};
  SilenceLimit patience_;
  std::unique_ptr<ChangeStream> stream_;
  std::optional<Connection> reader_;
};

}  // namespace

std::unique_ptr<Observer> open_observer(const SourceSettings& settings, Connection sql,
                                        const Checkpoint& checkpoint) {
  return std::make_unique<PluginObserver>(settings, std::move(sql), checkpoint);
}

}  // namespace wal2json::command
