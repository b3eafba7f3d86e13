#include "reader/stream/state.h"

#include <array>

#include "reader/base/json.h"
#include "reader/base/process.h"

namespace wal2json::reader {
namespace {

constexpr uint64_t kVersion = 2;
constexpr std::string_view kTableEntry = "table ";
constexpr std::string_view kTokenEntry = "token ";
constexpr std::string_view kPinEntry = "pin ";
constexpr std::array<std::string_view, 3> kStatusNames{"stale", "partly copied", "held"};

// Formats 1 and 2 have names in the database's encoding, but JSON must be UTF-8.
std::string write_bytes(std::string_view bytes) {
  return is_utf8(bytes) ? json::quote(bytes) : concat(R"({"hex":")", to_hex(bytes), "\"}");
}

std::string read_bytes(std::string_view value) {
  if (!value.starts_with('{')) return json::to_string(value);
  return from_hex(json::to_string(json::find(value, "hex")));
}

std::string write_lsn(std::optional<Lsn> lsn) {
  return lsn ? json::quote(lsn_text(*lsn)) : "null";
}

// A member that is missing counts as null. Version 1 lacks several.
std::optional<Lsn> read_lsn(std::string_view value) {
  return value.starts_with('"') ? std::optional(json::to_lsn(value)) : std::nullopt;
}

std::string write(const PluginOptions& options) {
  std::string pairs;
  for (const auto& [name, value] : options.pairs) {
    add_item(pairs, concat("[", write_bytes(name), ",", write_bytes(value), "]"));
  }
  return concat(R"({"pairs":[)", pairs, R"(],"defaults":)", write_bytes(options.defaults), "}");
}

std::optional<PluginOptions> read_plugin_options(std::string_view text) {
  if (!text.starts_with('{')) return std::nullopt;
  PluginOptions options{.defaults = read_bytes(json::find(text, "defaults"))};
  for (const auto item : json::elements(json::find(text, "pairs"))) {
    const auto pair = json::elements(item);
    options.pairs.emplace_back(read_bytes(pair.at(0)), read_bytes(pair.at(1)));
  }
  return options;
}

std::string write(const Source& source) {
  return concat(R"({"version":)", kVersion, R"(,"system":)", json::quote(source.system),
                R"(,"timeline":)", source.timeline, R"(,"slot":)", json::quote(source.slot),
                R"(,"format":)", json::quote(source.format), R"(,"options":)",
                source.options ? write(*source.options) : "null", R"(,"choice_of_changes":)",
                source.choice_of_changes, R"(,"knows_all_tables":)",
                source.knows_all_tables ? "true" : "false", R"(,"has_stray_rows":)",
                source.has_stray_rows ? "true" : "false", "}");
}

Source read_source(std::string_view text) {
  return {.system = json::to_string(json::find(text, "system")),
          .timeline = json::to_number(json::find(text, "timeline")),
          .slot = json::to_string(json::find(text, "slot")),
          .format = json::to_string(json::find(text, "format")),
          .options = read_plugin_options(json::find(text, "options")),
          .choice_of_changes = json::to_number(json::find(text, "choice_of_changes")),
          .knows_all_tables = json::find(text, "knows_all_tables") == "true",
          .has_stray_rows = json::find(text, "has_stray_rows") == "true"};
}

std::string write(const KnownTable& table) {
  std::string partitions;
  for (const Oid partition : table.copied_partitions) add_item(partitions, concat(partition));
  return concat(R"({"status":")", kStatusNames[static_cast<size_t>(table.status)],
                R"(","copied_partitions":[)", partitions, R"(],"shape":)", table.shape,
                R"(,"gone_at":)", write_lsn(table.gone_at), R"(,"name":)", write_bytes(table.name),
                R"(,"key":)", json::quote(table.key), "}");
}

KnownTable read_table(std::string_view text) {
  KnownTable table{.shape = json::to_number(json::find(text, "shape")),
                   .gone_at = read_lsn(json::find(text, "gone_at")),
                   .name = read_bytes(json::find(text, "name")),
                   .key = json::to_string(json::find(text, "key"))};
  const auto* status = std::ranges::find(kStatusNames, json::to_string(json::find(text, "status")));
  if (status == kStatusNames.end()) throw Fault(Fault::kLasting, "a table has an unknown status");
  table.status = static_cast<KnownTable::Status>(status - kStatusNames.begin());
  for (const auto partition : json::elements(json::find(text, "copied_partitions"))) {
    table.copied_partitions.insert(json::to_number(partition));
  }
  return table;
}

std::string write(const Token& token) {
  return concat(R"({"table":)", token.table, R"(,"until":")", lsn_text(token.until), "\"}");
}

std::string write(const StoredPin& pin) {
  return concat(R"({"table":)", pin.table, R"(,"hash_key":)", json::quote(pin.hash_key),
                R"(,"until":)", write_lsn(pin.until), "}");
}

StoredPin read_pin(std::string_view text) {
  return {{static_cast<Oid>(json::to_number(json::find(text, "table"))),
           json::to_string(json::find(text, "hash_key"))},
          read_lsn(json::find(text, "until"))};
}

std::string write(const Evidence& evidence) {
  const WalSample& sample = evidence.after_copies;
  return concat(R"({"last_commit":)", write_lsn(evidence.last_commit), R"(,"seen_at":)",
                evidence.seen_at, R"(,"next_xid":)", evidence.next_xid,
                R"(,"after_copies":{"start":)", write_lsn(sample.start), R"(,"end":)",
                write_lsn(sample.end), R"(,"digest":)", sample.digest, "}}");
}

Evidence read_evidence(std::string_view text) {
  const std::string_view sample = json::find(text, "after_copies");
  return {read_lsn(json::find(text, "last_commit")).value_or(0),
          parse_number(json::find(text, "seen_at")).value_or(0),
          parse_number(json::find(text, "next_xid")).value_or(0),
          {read_lsn(json::find(sample, "start")).value_or(0),
           read_lsn(json::find(sample, "end")).value_or(0),
           parse_number(json::find(sample, "digest")).value_or(0)}};
}

std::string write_progress(const State& state) {
  std::string counts;
  for (const auto& [table, count] : state.partly_held) {
    add_item(counts, concat("[", json::quote(table), ",", count, "]"));
  }
  return concat(R"({"position":")", lsn_text(state.position), R"(","partly_held":[)", counts,
                R"(],"evidence":)", write(state.evidence), "}");
}

void read_entry(State& state, std::string_view name, std::string_view value) {
  if (name == "source") {
    state.ledger.source = read_source(value);
  } else if (name == "progress") {
    state.position = json::to_lsn(json::find(value, "position"));
    state.evidence = read_evidence(json::find(value, "evidence"));
    for (const auto text : json::elements(json::find(value, "partly_held"))) {
      const auto pair = json::elements(text);
      state.partly_held[json::to_string(pair.at(0))] = json::to_number(pair.at(1));
    }
  } else if (name.starts_with(kTableEntry)) {
    state.ledger.tables[json::to_number(name.substr(kTableEntry.size()))] = read_table(value);
  } else if (name.starts_with(kPinEntry)) {
    state.ledger.pins[std::string(name.substr(kPinEntry.size()))] = read_pin(value);
  } else if (name.starts_with(kTokenEntry)) {
    state.ledger.tokens[std::string(name.substr(kTokenEntry.size()))] = {
        static_cast<Oid>(json::to_number(json::find(value, "table"))),
        json::to_lsn(json::find(value, "until"))};
  }
}

template <typename Map>
void add_changes(Entries& changes, std::string_view prefix, const Map& stored, const Map& now) {
  for (const auto& [key, value] : stored) {
    if (!now.contains(key)) changes[concat(prefix, key)] = "";
  }
  for (const auto& [key, value] : now) {
    const auto old = stored.find(key);
    if (old == stored.end() || old->second != value) changes[concat(prefix, key)] = write(value);
  }
}

}  // namespace

State read_state(const Entries& entries) {
  State state;
  if (entries.empty()) return state;
  const auto source = entries.find("source");
  const std::string_view version =
      source == entries.end() ? "" : json::find(source->second, "version");
  if (parse_number(version) > kVersion) {
    throw Fault(Fault::kLasting,
                concat("the destination's state has version ", version,
                       ", and this wal2json reads only up to ", kVersion),
                "Use the release that wrote it, or a later one.");
  }
  try {
    if (version.empty() || !entries.contains("progress"))
      throw std::runtime_error("a part is missing");
    for (const auto& [name, value] : entries) read_entry(state, name, value);
  } catch (const std::exception& error) {
    throw Fault(Fault::kLasting, concat("the destination's state is damaged: ", error.what()),
                "Put back what was there, or start over with an empty destination.");
  }
  return state;
}

Entries changes_between(const State& stored, const State& state) {
  Entries changes{{"progress", write_progress(state)}};
  if (stored.ledger.source != state.ledger.source) changes["source"] = write(state.ledger.source);
  add_changes(changes, kTableEntry, stored.ledger.tables, state.ledger.tables);
  add_changes(changes, kTokenEntry, stored.ledger.tokens, state.ledger.tokens);
  add_changes(changes, kPinEntry, stored.ledger.pins, state.ledger.pins);
  return changes;
}

}  // namespace wal2json::reader
