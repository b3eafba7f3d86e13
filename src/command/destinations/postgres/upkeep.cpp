#include "command/destinations/postgres/upkeep.h"

#include "command/destinations/postgres/collations.h"
#include "command/destinations/postgres/columns.h"
#include "command/destinations/postgres/dependents.h"
#include "command/destinations/postgres/keys.h"
#include "command/destinations/postgres/partitions.h"
#include "command/destinations/postgres/types.h"
#include "command/destinations/postgres/unsent_columns.h"
#include "command/destinations/postgres/whole_schema.h"

namespace wal2json::command::postgres {
namespace {

constexpr Milliseconds kBetweenRuns = 3s;

// The stream waits meanwhile, so with many sequences this runs less often.
constexpr int kTimePerRunTime = 20;

}  // namespace

// A new parent may be a partition in turn.
void Upkeep::finish_new_tables() {
  std::set<Oid> all;
  while (!context_.new_tables.empty()) {
    const std::set<Oid> tables = std::exchange(context_.new_tables, {});
    all.insert(tables.begin(), tables.end());
    auto attachments = context_.source.attachments({tables.begin(), tables.end()});
    std::erase_if(attachments, [](const auto& entry) { return entry.second.parent == 0; });
    for (const Oid table : tables) attachments_.erase(table);
    if (follow_attachments(context_, attachments).empty()) continue;
    detach_departed(context_);  // since one of those may have had its range
    follow_attachments(context_, attachments);
  }
  for (const Oid table : all) compute_unsent_columns(table);
}

// Gives the cause of a failure. A stale table's rows may be ones for which an expression fails.
std::optional<std::string> Upkeep::compute_unsent_columns(Oid oid) {
  const TargetTable* table = context_.tables.find(oid);
  if (table == nullptr || table->left_at != 0 || table->is_stale || table->is_staged ||
      !context_.unsent_columns) {
    return std::nullopt;
  }
  const UnsentColumns unsent = context_.unsent_columns(oid);
  const bool has_all = table->computed.size() == unsent.columns.size();
  if (has_all && (unsent.columns.empty() || computed_[oid] == unsent.version)) return std::nullopt;
  // Apart, because a new label must be committed before an expression can use it.
  Rejection rejection =
      context_.attempt([&] { follow_unstreamed_types(context_, unsent.columns); });
  std::optional<std::string> failure;
  if (!rejection)
    rejection = context_.attempt([&] { failure = follow_unsent_columns(context_, oid, unsent); });
  if (rejection) return rejection->what();
  computed_[oid] = failure ? "" : unsent.version;
  return failure;
}

std::vector<std::string> Upkeep::compute_unsent_columns() {
  std::vector<std::string> failures;
  std::erase_if(computed_, [&](const auto& entry) { return !context_.tables.find(entry.first); });
  for (const auto& [oid, table] : context_.tables.all()) {
    const std::optional<std::string> cause = compute_unsent_columns(oid);
    if (!cause) continue;
    failures.push_back(fmt::format(
        "the target cannot compute the generated columns of {}: {}. Mend that there, or "
        "leave them out with -o filter-columns",
        table.name.label(), *cause));
  }
  return failures;
}

// The stream tells of trouble with the source, and a lock there must not hold it up.
void Upkeep::run(Lsn position) {
  const Clock::time_point start = Clock::now();
  const bool has_got_there = position >= attachments_read_at_;
  try {
    warn_once(
        follow(has_got_there ? std::exchange(attachments_, {}) : decltype(attachments_)(), 50ms));
    if (has_got_there) {
      attachments_ = read_attachments(context_);
      attachments_read_at_ = context_.source.position();
    }
  } catch (const SourceFailure&) {
    commit_();
  }
  next_ = Clock::now() +
          std::max<Clock::duration>(kBetweenRuns, kTimePerRunTime * (Clock::now() - start));
}

std::vector<std::string> Upkeep::follow(const std::map<Oid, Attachment>& attachments,
                                        Milliseconds patience) {
  std::vector<std::string> failures = has_rows_ ? refresh_views() : std::vector<std::string>();
  for (const auto& [table, failure] : follow_attachments(context_, attachments))
    failures.push_back(failure);
  finish_new_tables();
  std::ranges::move(compute_unsent_columns(), std::back_inserter(failures));
  warn_once(follow_collations(context_).failures);
  commit_();
  std::ranges::move(sequences_.update(patience), std::back_inserter(failures));
  return failures;
}

// One that is made from another fails until that has been filled.
std::vector<std::string> Upkeep::refresh_views() {
  std::vector<std::string> failures;
  for (bool has_progress = true; std::exchange(has_progress, false);) {
    failures.clear();
    for (const auto& [oid, table] : context_.tables.all()) {
      if (!table.needs_refresh || !Relation::find(context_.target, table.name)) continue;
      if (const Rejection rejection =
              context_.target.attempt("REFRESH MATERIALIZED VIEW " + table.name.label())) {
        failures.push_back(fmt::format("{} could not be refreshed in the target: {}",
                                       table.name.label(), rejection->what()));
      } else {
        context_.tables.edit(oid).needs_refresh = false;
        has_progress = true;
      }
    }
  }
  return failures;
}

void Upkeep::warn_once(const std::vector<std::string>& failures) {
  for (const std::string& failure : failures) {
    if (reported_.insert(failure).second) warn(failure);
  }
}

void Upkeep::before_copies() {
  if (!settings_.brings_whole_schema || context_.owns_schema()) return;
  restore_section(context_, Section::kBeforeRows, 1);
  context_.notes.restored = Notes::Schema::kBeforeRows;
  commit_();
}

void Upkeep::after_copies() {
  has_rows_ = true;
  if (context_.notes.restored == Notes::Schema::kBeforeRows) restore_rest();
}

// The real keys take the place of the command's own indexes.
void Upkeep::restore_rest() {
  if (!settings_.brings_whole_schema) return;
  commit_();
  for (const auto& [oid, table] : context_.tables.all()) drop_index_on_key(context_, oid);
  drop_retired_objects(context_);
  commit_();
  const Lsn position = context_.source.position();
  restore_section(context_, Section::kAfterRows, settings_.jobs);
  dumped_at_ = position;
  // One that was in the way of a change has come back empty.
  const std::vector<TableName> empty = names_in(context_.target.read(
      "SELECT schemaname AS schema, matviewname AS name FROM pg_matviews WHERE NOT ispopulated"));
  for (const TableName& name : empty) {
    const Oid view = context_.tables.named(name);
    if (view != 0 && context_.tables.at(view).rows != TargetTable::Rows::kNone)
      context_.tables.edit(view).needs_refresh = true;
  }
  context_.notes.restored = Notes::Schema::kWhole;
  commit_();
}

// An unsent column may need a function of the schema, and an index may need that column.
// Likewise a column may need a collation of the schema, and lose its views by getting it.
void Upkeep::complete_schema() {
  const size_t failures = compute_unsent_columns().size();
  commit_();
  restore_rest();
  const bool has_more_columns = failures > 0 && compute_unsent_columns().size() < failures;
  if (follow_collations(context_).has_changes || has_more_columns) restore_rest();
}

void Upkeep::before_exit(std::optional<Lsn> end) try {
  has_rows_ |= end.has_value();
  if (!end) return warn_once(follow({}, 2s));
  follow_attachments(context_, read_attachments(context_));
  if (dumped_at_ < *end) complete_schema();
  const std::vector<std::string> failures = follow(read_attachments(context_), 10s);
  if (failures.empty()) return;
  throw Error(Error::kPermanent,
              fmt::format("all rows are stored, but {}", fmt::join(failures, "\n  and ")));
} catch (const SourceFailure& failure) {
  if (end) throw Error(Error::kTransient, failure.what());
  warn(fmt::format("the sequences may be behind: {}", failure.what()));
}

}  // namespace wal2json::command::postgres
