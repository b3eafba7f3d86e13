#include "command/sources/pgoutput/observer.h"

#include "command/pg/catalog.h"
#include "command/sources/pgoutput/check.h"
#include "command/sources/pgoutput/stream.h"
#include "command/sources/pgoutput/table_reader.h"
#include "command/sources/pgoutput/unsent_columns.h"

namespace wal2json::command::pgoutput {
namespace {

constexpr size_t kLinesAtOnce = size_t{64} << 10;

SourceSettings with_options_of(SourceSettings settings, const Checkpoint& checkpoint) {
  settings.options = checkpoint.stream.options.value();
  settings.takes_snapshots = false;
  return settings;
}

// It alters no publication. That is left to the process that follows the slot.
class PublishedObserver final : public Observer {
 public:
  PublishedObserver(const SourceSettings& settings, Connection sql, Checkpoint checkpoint)
      : followed_slot_(settings.slot),
        settings_(with_options_of(settings, checkpoint)),
        checkpoint_(std::move(checkpoint)),
        slot_{.settings = settings_,
              .checkpoint = checkpoint_,
              .sql = std::move(sql),
              .parser = Parser(3, false)},
        context_(slot_) {
    settings_.slot = copy_slot(slot_, followed_slot_);
    start_ = checkpoint_.position;
    context_.watch.look(true);
    warn_of_unsent_data(context_, report);
    stream_ = follow_publications(context_, xids_, patience_);
  }

  Lsn now() override { return flushed_moment(sql_).position; }
  std::vector<SelectedTable> tables() override { return context_.selected_tables(); }
  bool is_followed() override { return has_reader(sql_, followed_slot_); }

  // A scan that is given up leaves its connection unfit for the next.
  void scan(Oid table, bool with_unsent, const TakeChange& take) override try {
    Connection reader =
        reader_ ? *std::exchange(reader_, {}) : sql_.another(Connection::Mode::kSql);
    const Ask ask = reader.asker();
    std::vector<Outline> parts = parts_of(table);
    const std::vector<std::string> unsent = with_unsent
                                                ? computable_columns(context_, *parts.front().table)
                                                : std::vector<std::string>();
    for (Outline& part : parts) part.append_unsent(unsent);
    const TakeChange complete = [&](const Change& change) {
      if (change.kind == Change::Kind::kSchema) {
        look_up_delimiters(sql_, change.table->schema);
        change.table->schema.unsent = unsent.size();
      }
      take(change);
    };
    reader.query(context_.setup.session_settings());
    wait_for_writers(with_leaves(context_.watch.latest(), table), ask);
    reader.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    for (const Outline& part : parts) scan_part(part, &part == &parts.front(), reader, complete);
    reader.query("COMMIT");
    for (const Outline& part : parts) {
      if (!is_current(context_.setup, *part.table, ask))
        throw Error(Error::kTable, "it was altered meanwhile");
    }
    reader_ = std::move(reader);
  } catch (const ServerError& error) {
    if (error.kind == Error::kTransient && !error.sqlstate.starts_with("40")) throw;
    throw Error(Error::kTable, error.what(), error.remedy);
  }

  // The stored checkpoint may have only this table's entry, so its partitions are taken from ours.
  bool has_news_for(const Checkpoint& stored, Oid table) override {
    context_.watch.look();
    const Facts* today = context_.watch.latest().find(table);
    const auto entry = stored.catalog.find(table);
    if (today == nullptr || entry == stored.catalog.end()) return true;
    const Facts known = Facts::parse(entry->second);
    return known.stamp != today->stamp || known.changes != today->changes ||
           known.lifts != today->lifts;
  }

  ChangeStream& changes() override { return *stream_; }
  Lsn start() const override { return start_; }

 private:
  // The first is the table itself, which has rows only if it is no root.
  std::vector<Outline> parts_of(Oid table) {
    context_.watch.look();
    const Catalog& catalog = context_.watch.latest();
    if (catalog.find(table) == nullptr || !catalog.find(table)->has_own_name())
      throw Error(Error::kTable, "it is no longer selected");
    std::vector<Outline> parts{Outline(catalog, catalog.share(table), context_.setup.traits)};
    for (const auto& [oid, part] : catalog.tables()) {
      if (oid != table && part->sent_as == table && part->holds_rows())
        parts.emplace_back(catalog, part, context_.setup.traits);
    }
    return parts;
  }

  void scan_part(const Outline& part, bool is_first, Connection& reader, const TakeChange& take) {
    TableReader rows(context_.setup, part);
    if (is_first) parser_.read(rows.description(), Change::From::kCopy, take);
    if (!part.table->holds_rows()) return;
    reader.copy_out(rows.command(reader.asker(), ""), [&](std::string_view row) {
      rows.add_row(row);
      if (rows.size() >= kLinesAtOnce) parser_.read(rows.take_lines(), Change::From::kCopy, take);
    });
    parser_.read(rows.take_lines(), Change::From::kCopy, take);
  }

  const std::string followed_slot_;
  SourceSettings settings_;
  Checkpoint checkpoint_;
  SlotContext slot_;
  Connection& sql_ = slot_.sql;
  Context context_;
  XidWatch xids_{sql_, checkpoint_, false};
  SilenceLimit patience_;
  Lsn start_ = 0;
  std::unique_ptr<ChangeStream> stream_;
  std::optional<Connection> reader_;
  Parser parser_{3, false};
};

}  // namespace

std::unique_ptr<Observer> open_published_observer(const SourceSettings& settings, Connection sql,
                                                  const Checkpoint& checkpoint) {
  return std::make_unique<PublishedObserver>(settings, std::move(sql), checkpoint);
}

}  // namespace wal2json::command::pgoutput
