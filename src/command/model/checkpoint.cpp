#include "command/model/checkpoint.h"

#include <array>
#include <nlohmann/json.hpp>

#include "command/base/error.h"

namespace wal2json::command {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kVersion = 2;
constexpr std::string_view kTableEntry = "table ";
constexpr std::string_view kTokenEntry = "token ";
constexpr std::string_view kPinEntry = "pin ";
constexpr std::string_view kCatalogEntry = "catalog ";
constexpr std::array<std::string_view, 4> kPhaseNames{"waiting", "copying", "live", "set_aside"};
constexpr std::array<std::string_view, 3> kScopeNames{"none", "whole", "partitions"};

// Formats 1 and 2 have names in the database's encoding, but JSON must be UTF-8.
Json write_bytes(const std::string& bytes) {
  return is_utf8(bytes) ? Json(bytes) : Json{{"hex", to_hex(bytes)}};
}

std::string read_bytes(const Json& value) {
  return value.is_object() ? from_hex(value.at("hex").get<std::string>())
                           : value.get<std::string>();
}

Json write_lsn(std::optional<Lsn> lsn) {
  return lsn ? Json(lsn_text(*lsn)) : Json();
}

// Version 1 lacks several members.
std::optional<Lsn> read_lsn(const Json& object, const char* member) {
  if (!object.contains(member) || object[member].is_null()) return std::nullopt;
  if (const auto lsn = parse_lsn(object[member].get<std::string>())) return lsn;
  throw std::runtime_error("a position cannot be read");
}

WallTime read_time(const Json& value) {
  return WallTime(Milliseconds(value.get<int64_t>()));
}

Json write(const PluginOptions& options) {
  Json pairs = Json::array();
  for (const auto& [name, value] : options.pairs) {
    pairs.push_back(Json::array({write_bytes(name), write_bytes(value)}));
  }
  return {{"pairs", pairs}, {"defaults", write_bytes(options.defaults)}};
}

std::optional<PluginOptions> read_options(const Json& object) {
  if (!object.is_object()) return std::nullopt;
  PluginOptions options{.defaults = read_bytes(object.at("defaults"))};
  for (const Json& pair : object.at("pairs")) {
    options.pairs.emplace_back(read_bytes(pair.at(0)), read_bytes(pair.at(1)));
  }
  return options;
}

Json write(const StreamInfo& stream) {
  return {{"version", kVersion},
          {"system", stream.system},
          {"timeline", stream.timeline},
          {"slot", stream.slot},
          {"format", stream.format},
          {"server_start", stream.server_start},
          {"currency", stream.currency},
          {"options", stream.options ? write(*stream.options) : Json()},
          {"choice_of_changes", stream.choice_of_changes},
          {"knows_all_tables", stream.knows_all_tables},
          {"reselected_at", write_lsn(stream.reselected_at)},
          {"has_uncopied_rows", stream.has_uncopied_rows}};
}

StreamInfo read_stream_info(const Json& object) {
  return {.system = object.at("system"),
          .timeline = object.at("timeline"),
          .slot = object.at("slot"),
          .format = object.at("format"),
          .server_start = object.value("server_start", ""),
          .currency = object.value("currency", ""),
          .options = read_options(object.at("options")),
          .choice_of_changes = object.at("choice_of_changes"),
          .knows_all_tables = object.at("knows_all_tables"),
          .reselected_at = read_lsn(object, "reselected_at").value_or(0),
          .has_uncopied_rows = object.value("has_uncopied_rows", false)};
}

Json write(const std::optional<Key>& key) {
  return key ? Json(key->values) : Json();
}

Json write(const UnreadRows& unread) {
  Json object = Json::object();
  if (unread == UnreadRows()) return object;
  object = {{"key", unread.columns.name},
            {"columns", Json::array()},
            {"ranges", Json::array()},
            {"rows", Json::array()},
            {"has_own_markers", unread.has_own_markers},
            {"is_begun", unread.is_begun},
            {"is_torn", unread.is_torn},
            {"rows_copied", unread.rows_copied},
            {"range_record", unread.range_record}};
  for (const auto& [name, order, position] : unread.columns.columns) {
    object["columns"].push_back(Json::array({write_bytes(name), order, position}));
  }
  for (const KeyRange& range : unread.ranges) {
    object["ranges"].push_back(Json::array({write(range.after), write(range.through)}));
  }
  for (const Key& key : unread.rows) object["rows"].push_back(key.values);
  return object;
}

UnreadRows read_unread_rows(const Json& object) {
  if (object.empty()) return {};
  UnreadRows unread{.columns = {object.at("key")},
                    .ranges = {},
                    .has_own_markers = object.at("has_own_markers"),
                    .is_begun = object.at("is_begun"),
                    .is_torn = object.at("is_torn"),
                    .rows_copied = object.at("rows_copied"),
                    .range_record = object.at("range_record")};
  for (const Json& column : object.at("columns")) {
    unread.columns.columns.push_back({read_bytes(column.at(0)), column.at(1), column.at(2)});
  }
  const auto key = [&](const Json& values) { return unread.columns.key_from(values).value(); };
  const auto end = [&](const Json& values) {
    return values.is_null() ? std::nullopt : std::optional(key(values));
  };
  for (const Json& range : object.at("ranges")) {
    unread.ranges.push_back({end(range.at(0)), end(range.at(1))});
  }
  for (const Json& values : object.at("rows")) unread.rows.insert(key(values));
  return unread;
}

Json write(const CopyProgress& progress) {
  Json unread = Json::object();
  for (const auto& [oid, rows] : progress.unread) unread[fmt::to_string(oid)] = write(rows);
  return {{"scope", kScopeNames[static_cast<size_t>(progress.scope)]},
          {"has_gap", progress.has_gap},
          {"unread", unread}};
}

template <typename Enum>
Enum read_name(const auto& names, const Json& value) {
  const auto* found = std::ranges::find(names, value.get<std::string>());
  if (found == names.end()) throw std::runtime_error("a table has an unknown state");
  return static_cast<Enum>(found - names.begin());
}

CopyProgress read_copy_progress(const Json& object) {
  CopyProgress progress{read_name<CopyProgress::Scope>(kScopeNames, object.at("scope")),
                        object.at("has_gap")};
  for (const auto& [oid, rows] : object.at("unread").items()) {
    progress.unread[parse_number(oid).value()] = read_unread_rows(rows);
  }
  return progress;
}

Json write(const TrackedTable& table) {
  const TableState& state = table.state;
  return {{"state", name_of(state.phase)},
          {"is_stale", state.is_stale},
          {"copy", write(state.progress)},
          {"copied_partitions", state.copied_partitions},
          {"rows_copied", state.rows_copied},
          {"cause", write_bytes(state.cause)},
          {"remedy", write_bytes(state.remedy)},
          {"failures", state.failures},
          {"repeats", state.repeats},
          {"copied_at", state.copied_at.time_since_epoch().count()},
          {"due", state.due.time_since_epoch().count()},
          {"schema", write_bytes(table.name.schema)},
          {"table", write_bytes(table.name.table)},
          {"name", write_bytes(table.sent_name)},
          {"key", write_bytes(table.sent_key)},
          {"positions", table.sent_columns},
          {"altered_by", table.altered_by},
          {"gone_at", write_lsn(table.gone_at)}};
}

TableState read_state(const Json& object) {
  return {.phase = read_name<Phase>(kPhaseNames, object.at("state")),
          .is_stale = object.at("is_stale"),
          .progress = read_copy_progress(object.at("copy")),
          .copied_partitions = object.at("copied_partitions"),
          .rows_copied = object.at("rows_copied"),
          .cause = read_bytes(object.at("cause")),
          .remedy = read_bytes(object.at("remedy")),
          .failures = object.at("failures"),
          .repeats = object.at("repeats"),
          .copied_at = read_time(object.at("copied_at")),
          .due = read_time(object.at("due"))};
}

// There a table is "stale", "partly copied" or "held".
TableState read_state_of_version_1(const Json& object) {
  return {.phase = object.at("status") == "held" ? Phase::kLive : Phase::kWaiting,
          .is_stale = object.at("status") == "stale",
          .copied_partitions = object.at("copied_partitions")};
}

TrackedTable read_table(const Json& object) {
  TrackedTable table{.sent_name = read_bytes(object.at("name")),
                     .sent_key = read_bytes(object.at("key")),
                     .sent_columns = object.value("positions", std::set<uint64_t>()),
                     .altered_by = object.value("altered_by", 0U),
                     .gone_at = read_lsn(object, "gone_at")};
  if (object.contains("state")) {
    table.state = read_state(object);
    table.name = {read_bytes(object.at("schema")), read_bytes(object.at("table"))};
  } else {
    table.state = read_state_of_version_1(object);
    table.name = Table::named(table.sent_name).name;
  }
  return table;
}

Json write(const Token& token) {
  return {{"table", token.table}, {"until", write_lsn(token.until)}};
}

Json write(const Pin& pin) {
  return {{"table", pin.table},
          {"hash_key", pin.hash_key},
          {"from", write_lsn(pin.from)},
          {"until", write_lsn(pin.until)}};
}

Json write(const std::string& bytes) {
  return write_bytes(bytes);
}

Json write(const ServerHistory& history) {
  return {{"last_commit", write_lsn(history.last_commit)},
          {"seen_at", history.seen_at},
          {"next_xid", history.next_xid}};
}

ServerHistory read_history(const Json& object) {
  return {read_lsn(object, "last_commit").value_or(0), object.at("seen_at"), object.at("next_xid")};
}

Json write_progress(const Checkpoint& checkpoint) {
  Json counts = Json::array();
  for (const auto& [table, count] : checkpoint.partly_stored)
    counts.push_back(Json::array({table, count}));
  return {{"position", write_lsn(checkpoint.position)},
          {"partly_held", counts},
          {"history", write(checkpoint.history)}};
}

void read_progress(const Json& object, Checkpoint& checkpoint) {
  checkpoint.position = parse_lsn(object.at("position").get<std::string>()).value();
  for (const Json& pair : object.at("partly_held"))
    checkpoint.partly_stored[pair.at(0)] = pair.at(1);
  if (object.contains("history")) checkpoint.history = read_history(object["history"]);
}

void read_entry(Checkpoint& checkpoint, const std::string& name, const Json& value) {
  if (name.starts_with(kTableEntry)) {
    checkpoint.tables[parse_number(name.substr(kTableEntry.size())).value()] = read_table(value);
  } else if (name.starts_with(kTokenEntry)) {
    checkpoint.tokens[name.substr(kTokenEntry.size())] = {value.at("table"),
                                                          read_lsn(value, "until").value()};
  } else if (name.starts_with(kPinEntry)) {
    checkpoint.pins[name.substr(kPinEntry.size())] = {value.at("table"), value.at("hash_key"),
                                                      read_lsn(value, "from").value_or(0),
                                                      read_lsn(value, "until")};
  } else if (name.starts_with(kCatalogEntry)) {
    checkpoint.catalog[parse_number(name.substr(kCatalogEntry.size())).value()] = read_bytes(value);
  }
}

void check_version(uint64_t version) {
  if (version <= kVersion) return;
  throw Error(
      Error::kPermanent,
      fmt::format("the destination's state has version {}, and this wal2json reads only up to {}",
                  version, kVersion),
      "Use the release that wrote it, or a later one.");
}

// Both maps are sorted, so one pass finds all differences.
template <typename Map>
void update_map(Map& stored, const Map& now, std::string_view prefix, Entries& changes) {
  auto old = stored.begin();
  const auto remove_until = [&](auto is_passed) {
    for (; old != stored.end() && is_passed(old->first); old = stored.erase(old)) {
      changes[fmt::format("{}{}", prefix, old->first)] = "";
    }
  };
  for (const auto& entry : now) {
    remove_until([&](const auto& key) { return key < entry.first; });
    if (old == stored.end() || *old != entry) {
      (changes[fmt::format("{}{}", prefix, entry.first)] = write(entry.second).dump())
          .shrink_to_fit();
      old = stored.insert_or_assign(old, entry.first, entry.second);
    }
    ++old;
  }
  remove_until([](const auto&) { return true; });
}

}  // namespace

std::string_view name_of(Phase phase) {
  return kPhaseNames[static_cast<size_t>(phase)];
}

void apply_changes(Entries& entries, const Entries& changes) {
  for (const auto& [name, value] : changes) {
    if (value.empty()) {
      entries.erase(name);
    } else {
      entries[name] = value;
    }
  }
}

Checkpoint Checkpoint::read(const Entries& entries) try {
  Checkpoint checkpoint;
  if (entries.empty()) return checkpoint;
  if (!entries.contains("source")) throw std::runtime_error("a part is missing");
  const Json stream = Json::parse(entries.at("source"));
  check_version(stream.at("version"));
  if (!entries.contains("progress")) throw std::runtime_error("a part is missing");
  checkpoint.stream = read_stream_info(stream);
  read_progress(Json::parse(entries.at("progress")), checkpoint);
  for (const auto& [name, value] : entries) read_entry(checkpoint, name, Json::parse(value));
  return checkpoint;
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  throw Error(Error::kPermanent,
              fmt::format("the destination's state is damaged: {}", error.what()),
              "Put back what was there, or start over with an empty destination.");
}

std::vector<std::string> Checkpoint::entries_about(Oid table) {
  return {"source", "progress", fmt::format("{}{}", kTableEntry, table),
          fmt::format("{}{}", kCatalogEntry, table)};
}

Entries Checkpoint::update_to(const Checkpoint& now) {
  Entries changes{{"progress", write_progress(now).dump()}};
  position = now.position;
  partly_stored = now.partly_stored;
  history = now.history;
  if (stream != now.stream) changes["source"] = write(stream = now.stream).dump();
  update_map(tables, now.tables, kTableEntry, changes);
  update_map(tokens, now.tokens, kTokenEntry, changes);
  update_map(pins, now.pins, kPinEntry, changes);
  update_map(catalog, now.catalog, kCatalogEntry, changes);
  return changes;
}

}  // namespace wal2json::command
