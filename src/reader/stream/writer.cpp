#include "reader/stream/writer.h"

#include "reader/base/json.h"
#include "reader/records/classic.h"

namespace wal2json::reader {
namespace {

// A commit costs a few syncs or round trips, which a backlog should seldom pay.
constexpr Milliseconds kBetweenCommits = 1s;
constexpr Milliseconds kBetweenCommitsWhenCaughtUp = 100ms;

Oid oid_in(const Record& record) {
  return json::to_number(json::find(record.text, "oid"));
}

std::string joined(const std::vector<std::string>& items) {
  std::string list;
  for (const std::string& item : items) list += concat(item.size(), ":", item);
  return list;
}

uint64_t digest_of_shape(const Table& table) {
  std::string shape = table.fields + joined(table.key);
  for (const std::string_view column : json::elements(json::find(table.description, "columns"))) {
    for (const char* field : {"name", "type", "position"}) shape += json::find(column, field);
  }
  return digest(shape);
}

uint64_t& count_of(std::map<std::string, uint64_t, std::less<>>& counts, std::string_view table) {
  const auto found = counts.find(table);
  return found != counts.end() ? found->second : counts[std::string(table)];
}

}  // namespace

Writer::Writer(const Settings& settings, Destination& destination, Metrics& metrics)
    : settings_(settings),
      destination_(destination),
      metrics_(metrics),
      context_{settings.name(), settings.sends_truncates, destination.recover()},
      tells_of_tables_(settings.options.is_on("include-schema-changes") ||
                       settings.options.is_on("schema-messages")),
      stored_(read_state(context_.stored)),
      state_(stored_),
      encoding_(settings.format->make_encoding(destination, context_)) {}

Ledger& Writer::ledger() {
  ledger_may_differ_ = true;
  return state_.ledger;
}

void Writer::write_changes(std::string_view lines) {
  write_lines(lines, false);
}

uint64_t Writer::write_snapshot(std::string_view lines) {
  return write_lines(lines, true);
}

uint64_t Writer::write_lines(std::string_view lines, bool is_copied) {
  has_records_ = true;
  uint64_t rows = 0;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(lines.size(), line.size() + 1));
    Record record = records_.read(line);
    record.is_copied = is_copied;
    if (record.is_row()) ++rows;
    if (record.action == Action::kDocument && is_copied) {
      rows += std::ranges::count_if(
          json::elements(json::find(line, "change")),
          [](std::string_view change) { return change.starts_with(R"({"kind":"insert")"); });
    }
    if (record.action == Action::kTruncate &&
        (destination_.traits.has_topics || !settings_.format->is_verbatim)) {
      records_.split_truncate(record, [this](const Record& part) { write_record(part); });
    } else {
      write_record(record);
    }
  }
  return rows;
}

void Writer::write_record(const Record& record) {
  if (is_in_parts_) {
    if (destination_.is_overdue()) commit();
    if (is_already_held(record)) return;
  }
  if (record.action == Action::kRelation) return write_description(record);
  encoding_->encode(record);
  if (!record.is_row() && !record.is_copied && settings_.format->version < 3 && tells_of_tables_) {
    for (const std::string& text : schema_records_in(record)) note_schema_record(text);
  }
  if (metrics_.are_served()) count_rows(record);
  if (record.action == Action::kStale) note_stale(record);
  if (record.action == Action::kGone) note_gone(record, records_);
  if (record.action == Action::kSnapshotStop) reported_stale_.erase(oid_in(record));
  if (encoding_->take_news_of_gap()) note_stale(*record.table, record.table->oid, "key");
}

// Records are counted by table, so the count still holds if the list of tables has been changed,
// as it may have been to get past an error. R records are not counted, since each run has its own.
bool Writer::is_already_held(const Record& record) {
  if (record.action == Action::kBegin || record.action == Action::kCommit) return false;
  const std::string_view table =
      record.table != nullptr ? record.table->fields : std::string_view();
  uint64_t& seen = count_of(seen_, table);
  uint64_t& held = count_of(state_.partly_held, table);
  if (record.action == Action::kRelation) return seen < held;
  if (++seen <= held) return true;
  held = seen;
  return false;
}

// A table that the stream is the first to tell of was created there, unless a "stale" follows.
KnownTable& Writer::note_described(const Record& record) {
  const auto [entry, is_new] = ledger().tables.try_emplace(record.table->oid);
  if (is_new && !record.is_copied && state_.ledger.source.knows_all_tables) {
    entry->second.status = KnownTable::Status::kHeld;
  }
  return entry->second;
}

void Writer::note_schema_record(std::string_view text) {
  const Record record = schema_records_.read(text);
  if (record.action == Action::kRelation) note_described(record).name = record.table->fields;
  if (record.action == Action::kStale) note_stale(record);
  if (record.action == Action::kGone) note_gone(record, schema_records_);
}

// With topics, a new name or key sends a table's changes to where its rows are not. So the old
// topic is told that the table is gone, and the new one that it needs a copy.
void Writer::write_description(const Record& record) {
  const Table& table = *record.table;
  KnownTable& known = note_described(record);
  if (record.is_copied) note_copied_shape(known, table);
  const std::string old_name = std::exchange(known.name, table.fields);
  if (!destination_.traits.has_topics) return encoding_->encode(record);

  const std::string old_key = std::exchange(known.key, joined(table.key));
  const bool is_renamed = !old_name.empty() && old_name != known.name;
  const bool has_new_key = !old_name.empty() && old_key != known.key;
  if (is_renamed) write_notice("gone", old_name, table.oid, "renamed");
  encoding_->encode(record);
  if (!record.is_copied && (is_renamed || has_new_key)) {
    write_notice("stale", table.fields, table.oid, is_renamed ? "renamed" : "key");
  }
}

// If a tree is altered between the copies of two partitions, the stream has the first one's rows
// under the older description, and a consumer that applied it would spoil the second one's.
void Writer::note_copied_shape(KnownTable& known, const Table& table) {
  const uint64_t earlier = std::exchange(known.shape, digest_of_shape(table));
  const bool is_altered = earlier != 0 && earlier != known.shape;
  if (is_altered && known.status == KnownTable::Status::kPartlyCopied) known.mark_stale();
}

void Writer::write_notice(std::string_view action, const std::string& name, Oid oid,
                          std::string_view reason) {
  std::string text = make_notice(action, name, oid, reason);
  if (settings_.format->version < 3) text = make_schema_message(settings_.format->version, text);
  has_records_ = true;
  const Record notice = records_.read(text);
  encoding_->encode(notice);
  if (notice.action == Action::kStale) note_stale(notice);
}

void Writer::note_stale(const Record& record) {
  note_stale(*record.table, oid_in(record), json::to_string(json::find(record.text, "reason")));
}

void Writer::note_stale(const Table& table, Oid oid, std::string_view reason) {
  ledger().tables[oid].mark_stale();
  has_stale_table_ |= settings_.takes_snapshots;
  // A table with no identity has one before each update.
  if (!reported_stale_.insert(oid).second) return;
  const std::string news = concat("table ", table.label(), " is stale (", reason, ")");
  if (settings_.takes_snapshots) {
    inform(news + ", and will be copied again");
  } else {
    warn(news + ": its rows have changed in a way that the stream does not show",
         "With --snapshot it is copied again.");
  }
}

void Writer::note_gone(const Record& record, RecordReader& reader) {
  const Oid oid = oid_in(record);
  ledger().tables.erase(oid);
  reported_stale_.erase(oid);
  if (record.table->oid == oid) reader.forget(*record.table);
}

void Writer::count_rows(const Record& record) {
  if (record.is_row()) metrics_.count_row(*record.table, record.text.size());
  if (record.action != Action::kDocument) return;
  for (const std::string_view change : json::elements(json::find(record.text, "change"))) {
    Table* table = records_.table_in(change);
    if (table == nullptr || json::find(change, "kind") == R"("truncate")") continue;
    metrics_.count_row(*table, change.size());
  }
}

std::vector<std::string> Writer::forget_lost_topics() {
  const std::vector<std::string> names = destination_.lost_topics();
  const std::set<std::string> lost(names.begin(), names.end());
  std::vector<std::string> labels;
  if (lost.empty()) return labels;
  for (auto& [oid, known] : ledger().tables) {
    Table* table = records_.table_in(concat("{", known.name, "}"));
    if (table == nullptr) continue;
    if (!lost.contains(destination_.name_of_topic(encoding_->topic_of(*table)))) continue;
    encoding_->forget_rows(*table);
    known.mark_stale();
    labels.push_back(table->label());
  }
  if (labels.size() < lost.size()) {
    warn(concat(lost.size() - labels.size(),
                " of the deleted topics had logical messages, or a table that is gone"));
  }
  return labels;
}

void Writer::announce_copy(Oid table, const CatalogTable& today, std::string_view marker) {
  KnownTable& known = ledger().tables[table];
  const std::string old_name = std::exchange(known.name, today.fields());
  reported_stale_.erase(table);
  if (known.status != KnownTable::Status::kStale) return;
  if (tells_of_tables_ && !old_name.empty() && old_name != known.name) {
    write_notice("gone", old_name, table, "renamed");
  }
  const bool names_schema = state_.ledger.source.options->parsed().include_schemas;
  write_snapshot(make_truncate(
      marker, names_schema ? known.name : concat(R"("table":)", json::quote(today.name))));
}

// A consumer that goes by names would discard the rows of a later table that has taken this one's.
void Writer::write_departures(Lsn position) {
  next_departure_ = UINT64_MAX;
  std::map<Oid, std::string> departed;
  std::set<std::string_view> names_in_use;
  for (const auto& [oid, known] : state_.ledger.tables) {
    if (!known.gone_at) {
      names_in_use.insert(known.name);
    } else if (*known.gone_at <= position) {
      departed[oid] = known.name;
    } else {
      next_departure_ = std::min(next_departure_, *known.gone_at);
    }
  }
  const bool goes_by_oid = settings_.format->version >= 3 && settings_.format->is_verbatim;
  for (const auto& [oid, name] : departed) {
    if (tells_of_tables_ && !name.empty() && (goes_by_oid || !names_in_use.contains(name))) {
      write_notice("gone", name, oid, "unselected");
    }
    ledger().tables.erase(oid);
  }
}

bool Writer::store_pins() {
  bool has_new = false;
  for (const auto& [entry, pin] : pin_reports_.take()) {
    const auto [stored, is_new] = ledger().pins.try_emplace(entry, StoredPin{pin});
    has_new |= is_new;
    if (stored->second.hash_key != pin.hash_key && !stored->second.until &&
        settings_.takes_snapshots) {
      throw Fault(Fault::kPassing, "the hashing key has changed");
    }
  }
  return has_new;
}

void Writer::advance(Lsn position) {
  if (position <= state_.position) return;
  if (position >= next_departure_) write_departures(position);
  state_.position = position;
  state_.partly_held.clear();
  is_in_parts_ = false;
}

// The server sends a transaction whose commit is at the very position that it starts from.
void Writer::start_in_parts(Lsn commit_lsn) {
  advance(commit_lsn);
  seen_.clear();
  is_in_parts_ = true;
}

bool Writer::is_commit_due(bool is_caught_up) const {
  if (destination_.wants_commit()) return true;
  const bool has_moved =
      state_.position != stored_.position || state_.evidence.next_xid != stored_.evidence.next_xid;
  if (!has_records_ && !has_moved) return false;
  const bool is_awaited = is_caught_up && has_records_;
  return Clock::now() - last_commit_ >=
         (is_awaited ? kBetweenCommitsWhenCaughtUp : kBetweenCommits);
}

void Writer::commit(bool is_last) {
  store_pins();
  const auto is_passed = [&](const auto& entry) {
    const std::optional<Lsn> until = entry.second.until;
    return until && *until < state_.position;
  };
  ledger_may_differ_ |= std::erase_if(state_.ledger.tokens, is_passed) > 0;
  ledger_may_differ_ |= std::erase_if(state_.ledger.pins, is_passed) > 0;
  Entries changes = changes_between(ledger_may_differ_ ? stored_ : state_, state_);
  changes.merge(std::exchange(context_.changes, {}));
  destination_.commit(changes, is_last);
  metrics_.has_stored_records |= has_records_;
  stored_.position = state_.position;
  stored_.evidence = state_.evidence;
  if (ledger_may_differ_) stored_.ledger = state_.ledger;
  has_records_ = ledger_may_differ_ = false;
  last_commit_ = Clock::now();
}

}  // namespace wal2json::reader
