#include "command/sources/pgoutput/session.h"

#include "command/sources/common/continuity.h"
#include "command/sources/common/option_changes.h"
#include "command/sources/common/records.h"
#include "command/sources/pgoutput/check.h"
#include "command/sources/pgoutput/kept_state.h"
#include "command/sources/pgoutput/pieces.h"
#include "command/sources/pgoutput/stream.h"
#include "command/sources/pgoutput/table_reader.h"
#include "command/sources/pgoutput/teller.h"
#include "command/sources/pgoutput/unsent_columns.h"

namespace wal2json::command::pgoutput {
namespace {

constexpr Milliseconds kTimeToTidy = 3s;

class PublishedSession final : public Session {
 public:
  PublishedSession(const SourceSettings& settings, SourceMemory& memory, Connections connections,
                   Checkpoint& checkpoint)
      : settings_(settings),
        memory_(memory),
        checkpoint_(checkpoint),
        slot_{.settings = settings,
              .checkpoint = checkpoint,
              .sql = std::move(connections.sql),
              .spare_replication = std::move(connections.replication),
              .parser = Parser(settings.options.format_version(), settings.counts_rows,
                               needs_marks(settings))},
        xids_(sql_, checkpoint, settings.is_checkpoint_kept) {
    if (!settings.is_checkpoint_kept)
      state_on_server_.emplace(sql_, settings.slot).read(checkpoint);
    context_.emplace(slot_, std::move(connections.catalog));
  }

  // If this fails, the next run only tells some news again.
  ~PublishedSession() override {
    if (!state_on_server_ || records_ == nullptr) return;
    sql_.delay_stops(kTimeToTidy);
    sql_.try_asking([this] { state_on_server_->write(checkpoint_, true); });
  }

  PublishedSession(const PublishedSession&) = delete;
  PublishedSession& operator=(const PublishedSession&) = delete;

  TableNews resume(const std::function<void()>& while_waiting) override {
    Context& context = context_.value();
    Connection replication = slot_.take_replication();
    const bool knows_no_tables = checkpoint_.position == 0 && checkpoint_.catalog.empty();
    const bool is_new_slot = create_slot_and_publications(replication, while_waiting);
    memory_.has_created_slot |= is_new_slot;
    TableNews news = join_server(
        settings_, sql_, replication, checkpoint_, [&](Lsn end, std::string_view query) {
          const Options earlier = checkpoint_.stream.options.value().parsed();
          return peek_published_commits(sql_, settings_.slot,
                                        publications_for(earlier, settings_.slot), end, query);
        });
    news.is_slot_new = is_new_slot;
    slot_.spare_replication = std::move(replication);
    take_over_publications();
    adopt_options(news);
    adopt_currency(slot_, news);
    context.watch.require_publications();
    context.watch.look(true);
    if (knows_no_tables && !is_new_slot) {
      context.known.start_with(context.watch.latest(),
                               context.watch.reader().altered_within_slot());
    }
    context.known.store();
    records_ = make_records(
        slot_, [&](const RowRequest& request) { return copy_one_row(context, request); });
    return news;
  }

  Traits traits() const override {
    return {.sends_schema_changes = context_->setup.traits.follows_schema, .watches_catalog = true};
  }

  Lsn now() override { return xids_.expect_now(); }
  Snapshot snapshot() override { return read_snapshot(sql_); }
  std::vector<SelectedTable> tables() override {
    context_->watch.look();
    return context_->selected_tables();
  }

  bool is_only_parent(Oid table) override {
    const Facts* facts = context_->watch.latest().find(table);
    return facts != nullptr && facts->is_partitioned &&
           std::ranges::count(context_->selected_tables(), table, &SelectedTable::sent_as) == 0;
  }

  UnsentColumns unsent_columns(Oid table) override {
    return describe_unsent_columns(*context_, table);
  }

  std::map<Oid, Error> unreadable_tables() override {
    std::map<Oid, Error> errors;
    for (const UnreadableTable& table : find_unreadable(*context_))
      errors.emplace(table.oid, table.error);
    return errors;
  }

  void describe(const std::vector<Oid>& tables, const TakeChange& take) override {
    const Catalog& catalog = context_->watch.latest();
    for (const Oid oid : tables) {
      const FactsPtr& table = catalog.share(oid);
      if (table == nullptr || !table->has_own_name()) continue;
      TableReader reader(context_->setup, Outline(catalog, table, context_->setup.traits));
      slot_.parser.read(reader.description(), Change::From::kEngine, take);
    }
  }

  std::unique_ptr<CopyStream> copy(const CopySettings& settings,
                                   std::function<void()> wake) override {
    return copy_in_pieces(*context_, settings, std::move(wake), memory_.patience_with_copies);
  }

  std::unique_ptr<ChangeStream> follow() override {
    return follow_publications(*context_, xids_, memory_.patience);
  }

  Records& records() override { return *records_; }

  void before_commit() override {
    xids_.settle();
    if (state_on_server_) state_on_server_->write(checkpoint_, false);
  }

 private:
  // A slot can wait long for writers. Publications that are left without one would get no more
  // looks.
  bool create_slot_and_publications(Connection& replication,
                                    const std::function<void()>& while_waiting) try {
    if (checkpoint_.position == 0 && settings_.creates_slot && !find_slot(sql_, settings_.slot))
      publish_before_slot();
    return create_slot_if_needed(settings_, sql_, replication, checkpoint_, while_waiting);
  } catch (const Stopped&) {
    if (!memory_.has_created_publications) throw;
    replication.close();
    sql_.delay_stops(kTimeToTidy);
    sql_.try_asking([this] {
      const std::optional<Slot> slot = find_slot(sql_, settings_.slot);
      if (!slot || slot->confirmed == 0) drop_own_publications(sql_, settings_.slot);
    });
    throw;
  }

  // The server can decode only under a publication that is older than the change. So ours are made
  // even where others are named, if the role may: the options can then do without those later.
  void publish_before_slot() {
    Context& context = context_.value();
    memory_.has_created_publications = true;
    try {
      create_own_publications(sql_, settings_.slot);
    } catch (const ServerError& error) {
      if (context.setup.keeps_publications() || error.kind == Error::kTransient) throw;
    }
    if (context.setup.keeps_publications()) context.watch.keep_publications(false);
    context.watch.look();
    context.known.start_with(context.watch.latest(), {});
  }

  void take_over_publications() {
    const bool has_own = count_own_publications(sql_, settings_.slot) == 2;
    if (!context_->setup.keeps_publications())
      return has_own ? try_to_empty_publications() : void();
    if (!has_own) {
      Gap gap(
          fmt::format(
              "slot {} is for pgoutput, but lacks the publications that --create makes before it",
              in_quotes(settings_.slot)),
          "run wal2json drop, then ");
      gap.alternative = "Name its publications with -o publication-names.";
      throw Gap(gap);
    }
    create_own_publications(sql_, settings_.slot);
    context_->watch.keep_publications(true);
  }

  void try_to_empty_publications() try {
    empty_own_publications(sql_, settings_.slot);
  } catch (const ServerError& error) {
    warn(fmt::format("could not empty the slot's own publications, which are not in use: {}",
                     error.what()));
  }

  void adopt_options(TableNews& news) {
    Context& context = context_.value();
    const Options& today = context.setup.options;
    StreamInfo& stream = checkpoint_.stream;
    adopt_choice_of_changes(checkpoint_, context.setup.given);
    const std::optional<PluginOptions> stored = std::exchange(stream.options, context.setup.given);
    for (const Oid oid : context.policy.rehashed_tables()) {
      if (const Facts* table = context.known.catalog().find(oid))
        news.outdated.try_emplace(table->sent_as,
                                  "its hashed columns or the hashing key have changed");
    }
    if (state_on_server_) context.known.adopt_options(news);
    if (!stored || *stored == context.setup.given) return;
    const Options earlier = stored->parsed();
    context.known.adopt_options(news);
    stream.knows_all_tables = false;
    // Other publications may have nothing of that transaction.
    if (earlier.filters.publications != today.filters.publications)
      checkpoint_.history.last_commit = 0;
    const bool is_alike = treat_rows_alike(earlier, today) &&
                          earlier.filters.actions == today.filters.actions &&
                          (earlier.include_schema_changes || !today.include_schema_changes);
    for (auto& [oid, tracked] : checkpoint_.tables) {
      const Facts* table = context.known.catalog().find(oid);
      if (table == nullptr || !table->has_own_name()) {
        tracked.gone_at = 0;
        news.outdated[oid] = kNoLongerSelected;
      } else if (!is_alike) {
        news.outdated.try_emplace(oid, kSentDifferently);
      }
    }
  }

  const SourceSettings& settings_;
  SourceMemory& memory_;
  Checkpoint& checkpoint_;
  SlotContext slot_;
  Connection& sql_ = slot_.sql;
  XidWatch xids_;
  std::optional<StateOnServer> state_on_server_;
  std::optional<Context> context_;
  std::unique_ptr<Records> records_;
};

}  // namespace

std::unique_ptr<Session> open_published_session(const SourceSettings& settings,
                                                SourceMemory& memory, Connections connections,
                                                Checkpoint& checkpoint) {
  return std::make_unique<PublishedSession>(settings, memory, std::move(connections), checkpoint);
}

}  // namespace wal2json::command::pgoutput
