#include "command/engine/tracker.h"

#include "command/base/process.h"

namespace wal2json::command {
namespace {

// A message that the server has sent has its detail and its context on further lines.
std::string on_one_line(std::string_view message) {
  std::string line;
  while (!message.empty()) {
    const std::string_view part = message.substr(0, message.find('\n'));
    add_item(line, trim(part), "; ");
    message.remove_prefix(std::min(message.size(), part.size() + 1));
  }
  if (line.ends_with('.')) line.pop_back();
  return line;
}

// A deferrable primary key is no replica identity, so that is not suggested to a table with one.
std::string remedy_for_repeats(const Table& table, std::string_view reason) {
  const std::string sql =
      fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL;", mended(table.label()));
  if (reason == "unchanged") return "Its updates must have all their values. Run: " + sql;
  if (reason != "unknown" && reason != "key") return "";
  return fmt::format(
      "Its updates and deletes must say which row they change. {} {}",
      table.schema.key.empty() ? "Give it a primary key that is not deferrable, or:" : "Run:", sql);
}

}  // namespace

std::string key_of(const TableSchema& schema) {
  std::string key;
  for (const size_t index : schema.key) {
    const std::string& name = schema.columns[index].json_name;
    key += fmt::format(R"({}:"{}")", name.size() + 2, name);
  }
  return key;
}

Error unlike_partitions() {
  return {Error::kTable, "its partitions are sent with different columns",
          "Withhold the same columns of each, in the options and in the publications, or give -o "
          "partition-root=off."};
}

Tracker::Tracker(const EngineSettings& settings, Checkpoint& checkpoint, Session& session,
                 Destination& destination)
    : settings_(settings), checkpoint_(checkpoint), session_(session), destination_(destination) {}

void Tracker::resume(const TableNews& news, bool is_start) {
  for (const auto& [oid, tracked] : checkpoint_.tables) {
    if (tracked.state.phase == Phase::kLive) continue;
    give_up_torn_pieces(oid);
    apply(oid, event::Interrupted{});
    // An earlier process may have sent more of its copy than a checkpoint that lags can say.
    const bool may_lag = is_start && !destination_.abilities.commits_checkpoint;
    if (!settings_.takes_snapshots || may_lag) apply(oid, event::MayHaveRows{});
    if (is_start) apply(oid, event::PauseEnded{});
  }
  destination_.note_start({news.is_slot_new, settings_.takes_snapshots, &checkpoint_,
                           [this](Oid table) { return session_.is_only_parent(table); },
                           [this](Oid table) { return session_.unsent_columns(table); }});
  for (const Oid table : news.streamed) apply(table, event::Streamed{});
  outdate(news.outdated);
  outdate_lost_tables();
  take_requests();
  write_departures(checkpoint_.position);
}

void Tracker::apply(Oid table, const TableEvent& event) {
  const auto found = checkpoint_.tables.find(table);
  if (found == checkpoint_.tables.end()) return;
  TableState& state = found->second.state;
  const Phase before = state.phase;
  const bool had_progress = state.progress.scope != CopyProgress::Scope::kNone;
  state = after(std::move(state), event, wall_time());
  has_uncommitted_ |= state.phase != before;
  if (!needs_copy(state)) return;
  next_copy_ = std::min(next_copy_, state.due);
  const bool is_restart =
      state.progress.scope == CopyProgress::Scope::kNone &&
      (had_progress || state.phase != before || std::holds_alternative<event::Outdated>(event) ||
       std::holds_alternative<event::CopyFailed>(event));
  if (is_restart && on_restart) on_restart(table);
}

void Tracker::give_up_torn_pieces(Oid table, std::optional<Oid> leaf) {
  const auto found = checkpoint_.tables.find(table);
  if (found == checkpoint_.tables.end()) return;
  std::map<Oid, std::string> torn;
  for (const auto& [oid, unread] : found->second.state.progress.unread) {
    if (unread.is_torn && oid == leaf.value_or(oid)) torn[oid] = unread.range_record;
  }
  const TakeChange write = [&](const Change& marker) { destination_.write(marker); };
  for (const auto& [oid, record] : torn) {
    if (!destination_.abilities.has_copy_markers ||
        !session_.records().empty_partition(record, write)) {
      return apply(table, event::Outdated{"its copy was cut short"});
    }
    apply(table, event::PartitionChanged{oid});
    has_uncommitted_ = true;
  }
}

void Tracker::restart(Oid table) {
  expect_copy_soon();
  if (on_restart) on_restart(table);
}

void Tracker::outdate(const std::map<Oid, std::string>& causes) {
  std::map<std::string, size_t> counts;  // of the tables that were live, by cause
  for (const auto& [oid, cause] : causes) {
    const auto found = checkpoint_.tables.find(oid);
    if (found == checkpoint_.tables.end()) continue;
    if (found->second.state.phase == Phase::kLive && !found->second.gone_at) ++counts[cause];
    apply(oid, event::Outdated{cause});
  }
  for (const auto& [cause, count] : counts) {
    const std::string news =
        fmt::format("{} must be copied again: {}", count_of(count, "table"), cause);
    settings_.takes_snapshots ? inform(news) : warn(news, "That takes --snapshot.");
  }
}

void Tracker::outdate_lost_tables() {
  for (const auto& [oid, loss] : destination_.take_lost_tables(checkpoint_)) {
    if (!settings_.takes_snapshots) {
      Gap gap(loss + ", so its rows are lost");
      gap.alternative = "Add --snapshot to copy the table again.";
      throw Gap(gap);
    }
    inform(loss + ", so the table will be copied again");
    apply(oid, event::Outdated{loss});
  }
}

void Tracker::take_requests() {
  std::map<Oid, std::string> causes;
  for (const Oid table : destination_.take_requests()) causes[table] = "that was asked for";
  outdate(causes);
  has_uncommitted_ |= !causes.empty();
}

void Tracker::take_findings() {
  for (const auto& [json_name, refusal, oid, reason] : destination_.take_findings()) {
    has_uncommitted_ = true;
    const Table table = Table::named(json_name);
    const auto name_of = [](const auto& entry) { return entry.second.sent_name; };
    const auto found = oid != 0 ? checkpoint_.tables.find(oid)
                                : std::ranges::find(checkpoint_.tables, json_name, name_of);
    if (found == checkpoint_.tables.end()) {
      if (!refusal || oid != 0) continue;
      warn(fmt::format("table {} is gone, but {}", table.label(), refusal->what()),
           refusal->remedy);
    } else if (!refusal) {
      note_stale(table, found->first, reason);
      // It may have been given the key that it was set aside for.
      if (found->second.state.phase == Phase::kSetAside) apply(found->first, event::PauseEnded{});
    } else if (found->second.state.phase != Phase::kSetAside) {
      set_aside(found->first, *refusal);
    }
  }
}

void Tracker::set_aside(Oid table, const Error& error) {
  const TrackedTable& tracked = checkpoint_.tables.at(table);
  const bool was_begun = tracked.state.progress.scope != CopyProgress::Scope::kNone;
  apply(table, event::CopyFailed{on_one_line(error.what()), error.remedy});
  warn(fmt::format("table {} is set aside: {}. {}", tracked.name.label(), tracked.state.cause,
                   error.remedy));
  if (tracked.state.failures == 1) announced_stale_.erase(table);
  if (was_begun || tracked.state.failures == 1) announce_stale(table);
}

void Tracker::announce_stale(Oid table) {
  if (!session_.traits().sends_schema_changes || !announced_stale_.insert(table).second) return;
  const bool is_set_aside = checkpoint_.tables.at(table).state.failures > 0;
  write_notice(Change::Kind::kStale, table, is_set_aside ? "set_aside" : "selected");
}

std::vector<std::string> Tracker::labels_set_aside() const {
  std::vector<std::string> labels;
  for (const auto& [oid, tracked] : checkpoint_.tables) {
    if (tracked.state.failures > 0) labels.push_back(tracked.name.label());
  }
  return labels;
}

// A table that the stream is the first to tell of was created there, unless a stale follows. But
// before the latest list of tables it may be an old one, which was dropped too soon to be listed.
TrackedTable& Tracker::track(const Change& change) {
  const auto [entry, is_new] = checkpoint_.tables.try_emplace(change.oid);
  if (!is_new && change.is_row()) return entry->second;
  if (is_new && change.from == Change::From::kStream && checkpoint_.stream.knows_all_tables) {
    if (std::max(checkpoint_.position, commit_lsn_) >= checkpoint_.stream.reselected_at) {
      apply(change.oid, event::Streamed{});
    } else if (settings_.takes_snapshots) {
      apply(change.oid, event::NeverSent{});
    }
  }
  // Formats 1 and 2 have the database's encoding, and the next list of tables brings the name.
  if (is_utf8(change.table->json_name) || is_new) entry->second.name = change.table->name;
  return entry->second;
}

// Where a new name or key would send a table's changes to where its rows are not, the old place is
// told that the table is gone, and the new one that it needs a copy.
void Tracker::write_schema(const Change& schema) {
  const Table& table = *schema.table;
  TrackedTable& tracked = track(schema);
  const std::string key = key_of(table.schema);
  const bool may_move = destination_.abilities.places_by_name_and_key && !tracked.sent_name.empty();
  const bool is_renamed = may_move && tracked.sent_name != table.json_name;
  const bool has_moved = is_renamed || (may_move && tracked.sent_key != key);
  if (is_renamed) write_notice(Change::Kind::kGone, schema.oid, "renamed");
  tracked.sent_name = table.json_name;
  tracked.sent_key = key;
  if (is_superseded(schema, tracked)) return;
  if (!destination_.abilities.keeps_history) follow_columns(schema, tracked);
  destination_.write(schema);
  if (schema.from != Change::From::kStream) return;
  if (tracked.state.phase == Phase::kSetAside) {
    // A consumer that has not had the table before would otherwise take it for a new one.
    announced_stale_.erase(schema.oid);
    announce_stale(schema.oid);
  } else if (has_moved && !is_unsent(tracked.state) && !session_.is_only_parent(schema.oid)) {
    const std::string reason = is_renamed ? "renamed" : "key";
    write_notice(Change::Kind::kStale, schema.oid, reason);
    note_stale(table, schema.oid, reason);
  }
}

// Under a root's name, a column may be missing only because it is withheld in one partition. The
// destination would drop it, with the other partitions' values. A list of tables can tell.
void Tracker::follow_columns(const Change& schema, TrackedTable& tracked) {
  std::set<uint64_t> columns;
  for (const Column& column : schema.table->schema.columns) columns.insert(column.position);
  const bool has_lost_one = !std::ranges::includes(columns, tracked.sent_columns);
  tracked.sent_columns = std::move(columns);
  const bool has_rows = tracked.state.phase == Phase::kLive ||
                        tracked.state.progress.scope != CopyProgress::Scope::kNone;
  if (!has_lost_one || !has_rows || !schema.table->schema.is_partial) return;
  const auto is_its_partition = [&](const SelectedTable& table) {
    return table.sent_as == schema.oid && !table.is_whole();
  };
  if (std::ranges::none_of(session_.tables(), is_its_partition)) return;
  if (schema.from == Change::From::kCopy) throw unlike_partitions();
  write_notice(Change::Kind::kStale, schema.oid, "filter");
  note_stale(*schema.table, schema.oid, "filter");
}

// A destination of current rows gets each table's schema when the tables are listed. An older one
// would have it undo what it must then do again.
bool Tracker::is_superseded(const Change& schema, const TrackedTable& tracked) const {
  return !destination_.abilities.keeps_history && schema.from == Change::From::kStream &&
         is_unsent(tracked.state) && commit_lsn_ < checkpoint_.stream.reselected_at;
}

void Tracker::note(const Change& change) {
  if (change.kind == Change::Kind::kStale) {
    track(change);
    note_stale(*change.table, change.oid, change.reason());
  } else if (change.kind == Change::Kind::kGone || change.kind == Change::Kind::kCopyStart) {
    reported_stale_.erase(change.oid);
    announced_stale_.erase(change.oid);
    if (change.kind == Change::Kind::kGone) return forget(change.oid);
    if (change.leaf == change.oid) track(change).sent_columns.clear();
  }
}

void Tracker::forget(Oid table) {
  checkpoint_.tables.erase(table);
  announced_stale_.erase(table);
  if (on_restart) on_restart(table);
}

void Tracker::note_stale(const Table& table, Oid oid, const std::string& reason) {
  const std::string remedy = remedy_for_repeats(table, reason);
  apply(oid, event::WentStale{fmt::format("it has gone stale ({})", reason), remedy});
  announced_stale_.insert(oid);
  // A table with no identity has a stale before each update.
  if (!reported_stale_.insert(oid).second) return;
  const std::string news = fmt::format("table {} is stale ({})", table.label(), reason);
  if (settings_.takes_snapshots) {
    inform(news + ", and will be copied again");
  } else {
    warn(news + ": its rows have changed in a way that the stream does not show",
         fmt::format("With --snapshot it is copied again.{}{}", remedy.empty() ? "" : " ", remedy));
  }
}

// A consumer that goes by names would discard the rows of a later table that has taken this one's.
void Tracker::write_departures(Lsn position) {
  if (position < next_departure_) return;
  next_departure_ = kNever;
  std::vector<Oid> departed;
  std::set<std::string_view> names_in_use;
  for (const auto& [oid, tracked] : checkpoint_.tables) {
    if (!tracked.gone_at) {
      names_in_use.insert(tracked.sent_name);
    } else if (*tracked.gone_at <= position) {
      departed.push_back(oid);
    } else {
      next_departure_ = std::min(next_departure_, *tracked.gone_at);
    }
  }
  for (const Oid oid : departed) {
    const std::string& name = checkpoint_.tables.at(oid).sent_name;
    const bool is_clear = destination_.abilities.has_copy_markers || !names_in_use.contains(name);
    if (!name.empty() && is_clear && session_.traits().sends_schema_changes) {
      write_notice(Change::Kind::kGone, oid, "unselected");
    }
    forget(oid);
  }
}

bool Tracker::is_copy_due() const {
  return settings_.takes_snapshots && next_copy_ != WallTime::max() && next_copy_ <= wall_time();
}

void Tracker::end_pauses() {
  const WallTime now = wall_time();
  for (const auto& [oid, tracked] : checkpoint_.tables) {
    if (tracked.state.phase == Phase::kWaiting && tracked.state.due > now)
      apply(oid, event::PauseEnded{});
  }
}

void Tracker::write_notice(Change::Kind kind, Oid table, std::string_view reason) {
  session_.records().make_notice(kind, table, reason,
                                 [&](const Change& notice) { destination_.write(notice); });
  has_uncommitted_ = true;
}

}  // namespace wal2json::command
