#include "reader/stream/state.h"

#include <array>

#include "reader/base/json.h"
#include "reader/base/process.h"

namespace wal2json::reader {
namespace {

constexpr uint64_t kVersion = 1;
constexpr std::string_view kTableEntry = "table ";
constexpr std::string_view kTokenEntry = "token ";
constexpr std::array<std::string_view, 3> kStatusNames{"stale", "partly copied", "held"};

std::string write(const Source& source) {
  return concat(R"({"version":)", kVersion, R"(,"system":)", json::quote(source.system),
                R"(,"timeline":)", source.timeline, R"(,"slot":)", json::quote(source.slot),
                R"(,"format":)", json::quote(source.format), R"(,"options":)", source.options,
                R"(,"choice_of_changes":)", source.choice_of_changes, R"(,"knows_all_tables":)",
                source.knows_all_tables ? "true" : "false", "}");
}

Source read_source(std::string_view text) {
  return {.system = json::to_string(json::find(text, "system")),
          .timeline = json::to_number(json::find(text, "timeline")),
          .slot = json::to_string(json::find(text, "slot")),
          .format = json::to_string(json::find(text, "format")),
          .options = json::to_number(json::find(text, "options")),
          .choice_of_changes = json::to_number(json::find(text, "choice_of_changes")),
          .knows_all_tables = json::find(text, "knows_all_tables") == "true"};
}

std::string write(const KnownTable& table) {
  std::string partitions;
  for (const Oid partition : table.copied_partitions) add_item(partitions, concat(partition));
  return concat(R"({"status":")", kStatusNames[static_cast<size_t>(table.status)],
                R"(","copied_partitions":[)", partitions, R"(],"columns":)", table.columns,
                R"(,"rows":)", table.rows, R"(,"shape":)", table.shape, R"(,"name":)",
                json::quote(table.name), R"(,"key":)", json::quote(table.key), "}");
}

KnownTable read_table(std::string_view text) {
  KnownTable table{.columns = json::to_number(json::find(text, "columns")),
                   .rows = json::to_number(json::find(text, "rows")),
                   .shape = json::to_number(json::find(text, "shape")),
                   .name = json::to_string(json::find(text, "name")),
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

std::string write_progress(const State& state) {
  std::string counts;
  for (const auto& [table, count] : state.partly_held) {
    add_item(counts, concat("[", json::quote(table), ",", count, "]"));
  }
  return concat(R"({"position":")", lsn_text(state.position), R"(","partly_held":[)", counts, "]}");
}

void read_entry(State& state, std::string_view name, std::string_view value) {
  if (name == "source") {
    state.ledger.source = read_source(value);
  } else if (name == "progress") {
    state.position = json::to_lsn(json::find(value, "position"));
    for (const auto text : json::elements(json::find(value, "partly_held"))) {
      const auto pair = json::elements(text);
      state.partly_held[json::to_string(pair.at(0))] = json::to_number(pair.at(1));
    }
  } else if (name.starts_with(kTableEntry)) {
    state.ledger.tables[json::to_number(name.substr(kTableEntry.size()))] = read_table(value);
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
                       ", and this wal2json reads only version ", kVersion),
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
  return changes;
}

}  // namespace wal2json::reader
