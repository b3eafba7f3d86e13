#include "command/sources/wal2json/session.h"

#include "command/pg/catalog.h"
#include "command/sources/common/continuity.h"
#include "command/sources/common/currency.h"
#include "command/sources/common/records.h"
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
        context_{{.settings = settings,
                  .checkpoint = checkpoint,
                  .sql = std::move(connections.sql),
                  .spare_replication = std::move(connections.replication),
                  .parser = Parser(settings.options.format_version(), settings.counts_rows,
                                   settings.takes_snapshots)},
                 stored},
        xids_(context_.sql, checkpoint, settings.is_checkpoint_kept) {
    context_.pin_reports.listen_to(sql_);
    context_.extension = find_extension(settings, sql_);
  }

  TableNews resume(const std::function<void()>& while_waiting) override {
    Connection replication = context_.take_replication();
    const bool is_new_slot =
        create_slot_if_needed(settings_, sql_, replication, checkpoint_, while_waiting);
    memory_.has_created_slot |= is_new_slot;
    TableNews news = join_server(settings_, sql_, replication, checkpoint_,
                                 [&](Lsn end, std::string_view query) {
                                   return peek_commits(sql_, settings_.slot, end, query);
                                 });
    news.is_slot_new = is_new_slot;
    context_.spare_replication = std::move(replication);
    adopt_options(context_, news);
    adopt_currency(context_, news);
    options_ = context_.options().parsed();
    records_ = make_records(
        context_, [this](const RowRequest& request) { return read_one_row(context_, request); });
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

  Lsn now() override { return xids_.expect_now(); }
  Snapshot snapshot() override { return read_snapshot(sql_); }

  std::vector<SelectedTable> tables() override {
    std::vector<SelectedTable> tables = context_.extension.value().tables(sql_, context_.options());
    add_roots_without_partitions(tables);
    return tables;
  }

  bool is_only_parent(Oid table) override {
    const Result partitioned = sql_.query(
        fmt::format("SELECT FROM pg_catalog.pg_class WHERE oid = {} AND relkind = 'p'", table));
    return partitioned.rows() > 0 &&
           std::ranges::count(tables(), table, &SelectedTable::sent_as) == 0;
  }

  std::map<Oid, Error> unreadable_tables() override {
    std::map<Oid, Error> errors;
    for (const auto& table :
         find_unreadable_tables(sql_, context_.extension.value(), context_.options())) {
      errors.emplace(table.oid, table.error);
    }
    return errors;
  }

  void describe(const std::vector<Oid>& tables, const TakeChange& take) override {
    const PluginOptions options = context_.options().with("add-tables", "*.*");  // sooner parsed
    for (const Oid table : tables) {
      context_.parser.read(context_.extension.value().description(sql_, options, table),
                           Change::From::kEngine, take);
    }
  }

  std::unique_ptr<CopyStream> copy(const CopySettings& settings,
                                   std::function<void()> wake) override {
    return take_snapshots(context_, settings, std::move(wake), memory_.patience_with_copies);
  }

  std::unique_ptr<ChangeStream> follow() override {
    return follow_slot(context_, xids_, memory_.patience);
  }

  Records& records() override { return *records_; }

  void before_commit() override {
    context_.store_pins();
    context_.prune_pins();
    std::erase_if(checkpoint_.tokens,
                  [&](const auto& token) { return token.second.until < checkpoint_.position; });
    xids_.settle();
  }

 private:
  // The plugin does not list a root whose last partition has left, yet its rows must be discarded.
  void add_roots_without_partitions(std::vector<SelectedTable>& tables) {
    std::set<Oid> stale;
    for (const auto& [oid, tracked] : checkpoint_.tables) {
      const bool is_begun = tracked.state.progress.scope != CopyProgress::Scope::kNone;
      if ((tracked.state.is_stale || is_begun) && !tracked.gone_at) stale.insert(oid);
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

  const SourceSettings& settings_;
  SourceMemory& memory_;
  Checkpoint& checkpoint_;
  SessionContext context_;
  Connection& sql_ = context_.sql;
  XidWatch xids_;
  Options options_;  // as the plugin reads them
  std::unique_ptr<Records> records_;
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
