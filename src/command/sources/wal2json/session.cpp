#include "command/sources/wal2json/session.h"

#include "command/pg/catalog.h"
#include "command/pg/wal.h"
#include "command/sources/wal2json/backlog.h"
#include "command/sources/wal2json/classic.h"
#include "command/sources/wal2json/continuity.h"
#include "command/sources/wal2json/currency.h"
#include "command/sources/wal2json/preflight.h"
#include "command/sources/wal2json/selection.h"
#include "command/sources/wal2json/snapshots.h"

namespace wal2json::command {
namespace {

class PluginSession final : public Session {
 public:
  PluginSession(const SourceSettings& settings, SourceMemory& memory, Connections connections,
                Checkpoint& checkpoint, const Entries& stored)
      : settings_(settings),
        memory_(memory),
        checkpoint_(checkpoint),
        context_{.settings = settings,
                 .checkpoint = checkpoint,
                 .stored = stored,
                 .sql = std::move(connections.sql),
                 .spare_replication = std::move(connections.replication),
                 .parser = Parser(settings.options.format_version(), settings.counts_rows)},
        xids_(context_.sql, checkpoint, settings.is_checkpoint_kept) {
    context_.pin_reports.listen_to(sql_);
    context_.extension = find_extension(settings, sql_);
  }

  TableNews resume(const std::function<void()>& while_waiting) override {
    Connection replication = context_.take_replication();
    const bool is_new_slot =
        create_slot_if_needed(settings_, sql_, replication, checkpoint_, while_waiting);
    memory_.has_created_slot |= is_new_slot;
    TableNews news = join_server(settings_, sql_, replication, checkpoint_);
    context_.spare_replication = std::move(replication);
    adopt_options(context_, news);
    adopt_currency(context_, news);
    options_ = context_.options().parsed();
    // Some options are refused only when decoding starts, and by then the slot would be in use.
    if (is_new_slot) peek_slot(sql_, settings_.slot, checkpoint_.position, context_.options());
    return news;
  }

  // A stream that does not tell of tables has all rows of a new one too. But it lacks those that a
  // table had when it joined a publication.
  Traits traits() const override {
    const bool tells = options_.include_schema_changes;
    return {tells, tells ? options_.format_version < 3 : !options_.filters.publications};
  }

  Lsn now() override {
    const Moment now = flushed_moment(sql_);
    xids_.expect(now);
    return now.position;
  }

  std::vector<SelectedTable> tables() override {
    if (std::exchange(has_followed_, false)) {
      reserve_slot(sql_, settings_.slot);
      wait_for_free_slot(sql_, settings_.slot, false);
    }
    std::vector<SelectedTable> tables = context_.extension.value().tables(sql_, context_.options());
    add_roots_without_partitions(tables);
    return tables;
  }

  // The slot may have a rename that has not yet been pinned. And in formats 1 and 2 a row has only
  // its table's name, so a copy must not come before the rows of an earlier table with that name.
  CopyObstacles look_ahead() override {
    const bool goes_by_name = options_.format_version < 3;
    CopyObstacles obstacles;
    for (const auto& table :
         find_unreadable_tables(sql_, context_.extension.value(), context_.options())) {
      obstacles.refused.emplace(table.oid, table.error);
    }
    if (!goes_by_name && !withholds_by_name(options_)) return obstacles;
    store_pins();
    const Backlog backlog =
        read_backlog(context_, context_.options(), flushed_moment(sql_).position);
    obstacles.needs_new_list = store_pins();
    if (goes_by_name) obstacles.postponed = backlog.named;
    return obstacles;
  }

  std::unique_ptr<CopyStream> copy(std::vector<CopyTask> tasks, size_t jobs) override {
    context_.spare_replication.reset();  // a server has few WAL senders
    return take_snapshots(context_, std::move(tasks), jobs, memory_.patience_with_copies);
  }

  std::unique_ptr<ChangeStream> follow() override {
    has_followed_ = true;
    return follow_slot(context_, xids_, memory_.patience);
  }

  void make_notice(Change::Kind kind, Oid table, std::string_view reason,
                   const TakeChange& take) override {
    const int version = options_.format_version;
    std::string& name = checkpoint_.tables.at(table).sent_name;
    if (name.empty()) {
      for (const auto& [oid, found] : look_up_tables(sql_, {table}, version))
        name = found.sent_name.json();
    }
    if (name.empty()) return;
    const std::string line = notice_line(kind, name, table, reason);
    context_.parser.read(version < 3 ? make_schema_message(version, line) : line,
                         Change::From::kEngine, take);
  }

  void before_commit() override {
    store_pins();
    std::erase_if(checkpoint_.pins, [&](const auto& pin) {
      return pin.second.until && *pin.second.until < checkpoint_.position;
    });
    xids_.settle();
    forget_passed_copies();
    if (std::exchange(context_.has_new_copy, false) && settings_.is_checkpoint_kept) {
      sample_end_of_wal();
    }
  }

 private:
  // The plugin does not list a root whose last partition has left, yet its rows must be discarded.
  void add_roots_without_partitions(std::vector<SelectedTable>& tables) {
    std::set<Oid> stale;
    for (const auto& [oid, tracked] : checkpoint_.tables) {
      if (tracked.state.is_stale && !tracked.gone_at) stale.insert(oid);
    }
    for (const auto& [oid, root] : look_up_tables(sql_, without_partitions(sql_, stale), 3)) {
      tables.push_back({.oid = oid,
                        .label = root.name.label(),
                        .is_empty_root = true,
                        .sent_as = oid,
                        .label_sent_as = root.name.label(),
                        .name_sent_as = root.name});
    }
  }

  // Gives whether any is new. After a new hashing key, the next session outdates what it changes.
  bool store_pins() {
    bool has_new = false;
    for (const auto& [entry, pin] : context_.pin_reports.take()) {
      const auto [stored, is_new] = checkpoint_.pins.try_emplace(entry, pin);
      has_new |= is_new;
      stored->second.from = std::min(stored->second.from, pin.from);
      const bool has_other_key = stored->second.hash_key != pin.hash_key && !stored->second.until;
      if (has_other_key && settings_.takes_snapshots) {
        throw Error(Error::kTransient, "the hashing key has changed");
      }
    }
    return has_new;
  }

  // If the WAL sample shows a restore, the tokens say which tables to copy again. So they are kept
  // until the stream has passed the sample too.
  void forget_passed_copies() {
    ServerHistory& history = checkpoint_.history;
    if (context_.has_new_copy || history.after_copies.end > checkpoint_.position) return;
    if (history.after_copies.end != 0) history.passed = std::exchange(history.after_copies, {});
    std::erase_if(checkpoint_.tokens,
                  [&](const auto& token) { return token.second.until < checkpoint_.position; });
  }

  // By this a later start can tell whether a restore has undone what the copies saw. The copies
  // are worth keeping without it, as when the server has gone or has no WAL sender to spare.
  void sample_end_of_wal() try {
    checkpoint_.history.after_copies = sample_wal(sql_, checkpoint_.position);
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }

  const SourceSettings& settings_;
  SourceMemory& memory_;
  Checkpoint& checkpoint_;
  SessionContext context_;
  Connection& sql_ = context_.sql;
  XidWatch xids_;
  Options options_;            // as the plugin reads them
  bool has_followed_ = false;  // which ends the slot's reservation
};

}  // namespace

std::optional<Extension> find_extension(const SourceSettings& settings, Connection& sql) {
  std::optional<Extension> extension = Extension::find(sql);
  if (!extension && settings.takes_snapshots) throw Extension::absence(sql, "--snapshot");
  return extension;
}

std::unique_ptr<Session> open_session(const SourceSettings& settings, SourceMemory& memory,
                                      Connections connections, Checkpoint& checkpoint,
                                      const Entries& stored) {
  return std::make_unique<PluginSession>(settings, memory, std::move(connections), checkpoint,
                                         stored);
}

}  // namespace wal2json::command
