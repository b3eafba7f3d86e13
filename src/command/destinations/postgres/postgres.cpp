#include "command/destinations/postgres/postgres.h"

#include "command/destinations/postgres/collations.h"
#include "command/destinations/postgres/objects.h"
#include "command/destinations/postgres/preflight.h"
#include "command/destinations/postgres/replicate_py.h"
#include "command/destinations/postgres/state.h"
#include "command/destinations/postgres/table_view.h"
#include "command/destinations/postgres/table_writer.h"
#include "command/destinations/postgres/upkeep.h"
#include "command/pg/slots.h"

namespace wal2json::command {
namespace postgres {
namespace {

// A transaction can hold only so many locks.
constexpr size_t kMostTablesInTransaction = 200;

// From one recovery to the next.
struct Writing {
  Writing(Target& target, SourceCatalog& source, const PostgresSettings& settings,
          const Entries& stored, Lsn& dumped_at)
      : context(target, source, stored),
        writer(context, [this](Oid table) { return awaits_copy(table); }),
        upkeep(context, settings, dumped_at, [this] { commit_alone(); }) {}

  bool awaits_copy(Oid table) const {
    if (!context.takes_snapshots || !checkpoint->tables.contains(table)) return false;
    const TableState& state = checkpoint->tables.at(table).state;
    return state.phase != Phase::kLive && state.progress.scope == CopyProgress::Scope::kNone;
  }

  void commit(Entries changes) {
    context.tables.store_in(changes);
    context.types.store_in(changes);
    if (std::string notes = context.notes.json(); notes != stored_notes)
      changes[Notes::kEntry] = stored_notes = std::move(notes);
    if (std::exchange(context.has_brought_more, false))
      changes[kBroughtEntry] = brought_as_json(context.brought);
    changes.merge(std::exchange(migrated, {}));
    context.target.commit(sql_to_store(context.target, changes));
    context.has_new_label = has_changes = false;
    writer.note_commit();
  }

  // Changes that were committed without their position would be applied again after a kill.
  void commit_alone() {
    if (has_changes) throw std::logic_error("the target's upkeep has come before a commit");
    writer.settle();
    commit({});
  }

  Context context;
  TableWriter writer;
  Upkeep upkeep;
  const Checkpoint* checkpoint = nullptr;
  std::string stored_notes;
  Entries migrated;          // which the first commit stores
  bool has_changes = false;  // since the last commit
};

class PostgresDestination final : public Destination {
 public:
  explicit PostgresDestination(PostgresSettings settings)
      : Destination({.keeps_history = false, .between_commits = 0ms}),
        settings_(std::move(settings)) {}

  Entries peek() override { return checkpoint_among(stored_entries(reader())); }

  Entries recover() override {
    writing_.reset();
    reader_.reset();
    Target& target = writer_connection();
    if (!has_state(target)) create_state(target);
    const bool is_new = read_entries(target, {"source"}).empty();
    const Entries stored = stored_entries(target);
    writing_.emplace(target, source_, settings_, stored, dumped_at_);
    if (is_new && !stored.empty()) {
      retire_replicate(target);
      writing_->migrated = stored;
    }
    is_new_ = stored.empty();
    if (!is_new_) adopt_options(Checkpoint::read(checkpoint_among(stored)));
    return checkpoint_among(stored);
  }

  void note_start(const Start& start) override {
    Context& context = writing().context;
    writing().checkpoint = start.checkpoint;
    context.takes_snapshots = start.takes_snapshots;
    context.unsent_columns = unsent_columns_ = start.unsent_columns;
    adopt_options(*start.checkpoint);
    if (context.is_by_root && settings_.brings_whole_schema) {
      throw Error(Error::kUsage, "--whole-schema needs each partition's rows under its own name",
                  "Leave out partition-root, and any publication that publishes through the root.");
    }
    if (is_new_) warn_of_uncopied_data(source_, report);
  }

  Written write(const Change& change) override {
    writing().has_changes = true;
    writing().writer.write(change);
    return Written::kAll;
  }

  // A source can also tell of tables outside any transaction.
  bool settle() override {
    writing().writer.end_transaction();
    writing().writer.settle();
    writing().upkeep.finish_new_tables();
    writing().writer.settle();
    return writing().writer.has_findings();
  }

  void commit(const Entries& changes, bool is_last) override {
    writing().commit(changes);
    if (!is_last && writing().upkeep.is_due()) writing().upkeep.run(writing().checkpoint->position);
  }

  bool wants_commit() const override {
    const Writing& now = writing_.value();
    return now.context.has_new_label || now.upkeep.is_due() ||
           now.writer.tables_in_use() > kMostTablesInTransaction;
  }

  std::vector<Finding> take_findings() override { return writing().writer.take_findings(); }

  void before_copies() override { writing().upkeep.before_copies(); }
  void after_copies() override { writing().upkeep.after_copies(); }

  // Only a run that has reached its end still has its session.
  void before_exit(std::optional<Lsn> end) override {
    if (end) writing().context.unsent_columns = unsent_columns_;
    writing().upkeep.before_exit(end);
  }

  std::map<Oid, std::string> take_lost_tables(const Checkpoint& checkpoint) override {
    Context& context = writing().context;
    const bool has_crashed = has_lost_unlogged_rows(context.target);
    const std::vector<TableName> names = names_in(context.target.read(fmt::format(
        "SELECT nspname AS schema, relname AS name FROM pg_class JOIN pg_namespace n ON n.oid = "
        "relnamespace WHERE relkind IN ('r', 'p', 'm') AND (relpersistence = 'p' OR NOT {})",
        has_crashed)));
    std::set<std::string> sound;
    for (const TableName& name : names) sound.insert(name.json());
    std::map<Oid, std::string> lost;
    for (const auto& [oid, table] : context.tables.all()) {
      if (sound.contains(table.name.json()) || table.rows == TargetTable::Rows::kNone ||
          table.is_stale || table.is_view || !checkpoint.tables.contains(oid)) {
        continue;
      }
      lost[oid] = fmt::format("the target's table {} was dropped, or emptied by a crash",
                              table.name.label());
      context.tables.edit(oid).is_stale = true;
    }
    return lost;
  }

  std::string how_to_empty() const override {
    return "empty the target's tables, run DROP SCHEMA wal2json CASCADE there";
  }

  void request_copies(const std::set<Oid>& tables) override { add_requests(reader(), tables); }

  std::set<Oid> take_requests() override {
    writing().writer.wait();
    std::set<Oid> tables = remove_requests(writing().context.target);
    writing().context.notes.replaceable.insert(tables.begin(), tables.end());
    return tables;
  }

  int check(decltype(report) tell) override {
    Target& target = reader();
    target.act_as_replica();
    refuse_unfit_target(target, source_, settings_);
    warn_of_uncopied_data(source_, tell);
    return check_triggers(target, tell);
  }

  std::unique_ptr<TableView> view(Oid table) override { return view_table(reader(), table); }

  std::vector<ObjectDifference> compare_other_objects() override {
    warn_of_uncopied_data(source_, report);
    const std::string slot = Checkpoint::read(peek()).stream.slot;
    const bool is_followed = our_slot(source_.sql(), slot).reader_pid != 0;
    std::vector<ObjectDifference> differences =
        compare_objects(source_.sql(), reader().connection(), is_followed);
    std::ranges::move(compare_collations(source_.sql(), reader().connection()),
                      std::back_inserter(differences));
    return differences;
  }

 private:
  Writing& writing() { return writing_.value(); }

  void adopt_options(const Checkpoint& checkpoint) {
    Context& context = writing().context;
    context.options = checkpoint.stream.options.value().parsed();
    context.is_by_root = source_.sends_by_root(context.options);
  }

  Target& reader() {
    if (!reader_) reader_.emplace(settings_.uri, source_.encoding());
    return *reader_;
  }

  // The session is kept if it can be, and with it the lock.
  Target& writer_connection() {
    try {
      if (target_) target_->roll_back();
      source_.position();
    } catch (const Error&) {
      target_.reset();
    }
    if (target_) return *target_;
    Target target(settings_.uri, source_.encoding());
    target.act_as_replica();
    refuse_unfit_target(target, source_, settings_);
    lock_out_other_writers(target);
    return target_.emplace(std::move(target));
  }

  Entries stored_entries(Target& target) {
    Entries entries = has_state(target) ? read_entries(target) : Entries();
    return entries.empty() ? entries_from_replicate(target, source_) : entries;
  }

  const PostgresSettings settings_;
  SourceCatalog source_{settings_};
  std::optional<Target> reader_;
  std::optional<Target> target_;
  std::optional<Writing> writing_;
  decltype(Start::unsent_columns) unsent_columns_;
  bool is_new_ = false;
  Lsn dumped_at_ = 0;
};

}  // namespace
}  // namespace postgres

std::unique_ptr<Destination> open_postgres(PostgresSettings settings) {
  return std::make_unique<postgres::PostgresDestination>(std::move(settings));
}

}  // namespace wal2json::command
