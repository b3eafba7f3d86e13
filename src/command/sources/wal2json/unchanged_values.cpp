#include "command/sources/wal2json/unchanged_values.h"

#include "command/base/json.h"
#include "command/sources/wal2json/piece_reader.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kLongestWait = 1s;
constexpr Milliseconds kPauseAfterFailure = 10s;

// The first of the lines that has this action, and all that follows it.
std::string_view from_record(std::string_view lines, std::string_view action) {
  const size_t start = lines.find(fmt::format("\n{{\"action\":\"{}\"", action));
  return start == std::string_view::npos ? "" : lines.substr(start + 1);
}

std::string record_in(std::string_view lines, std::string_view action) {
  const std::string_view rest = from_record(lines, action);
  return std::string(rest.substr(0, rest.find('\n')));
}

// The update's unchanged columns that still exist, each with what it is today.
std::vector<std::pair<const Column*, const Column*>> unchanged_columns(const Change& update,
                                                                       const TableSchema& today) {
  std::vector<std::pair<const Column*, const Column*>> columns;
  const TableSchema& then = update.table->schema;
  for (const std::string_view name : json::elements(json::find(update.line, "unchanged"))) {
    const Column& column = then.columns[then.index_of(name.substr(1, name.size() - 2))];
    const auto same = std::ranges::find(today.columns, column.position, &Column::position);
    if (same != today.columns.end()) columns.emplace_back(&column, &*same);
  }
  return columns;
}

// Gives the object with a member for each of those columns that `current` has.
std::string with_members_of(std::string_view object, std::string_view current,
                            const auto& columns) {
  std::string members(object.size() > 2 ? object.substr(1, object.size() - 2) : "");
  for (const auto& [then, today] : columns) {
    const std::string_view value = json::find(current, today->json_name);
    if (!value.empty()) add_item(members, fmt::format(R"("{}":{})", then->json_name, value));
  }
  return fmt::format("{{{}}}", members);
}

}  // namespace

std::optional<std::string> UnchangedValues::added_to(const Change& update) {
  if (!update.old_row().exists() || !session_.extension || Clock::now() < next_try_[update.leaf])
    return std::nullopt;
  const std::optional<CurrentRow> row = read_row(update);
  if (!row) {
    next_try_[update.leaf] = Clock::now() + kPauseAfterFailure;
    return std::nullopt;
  }
  const auto columns = unchanged_columns(update, row->schema);
  for (const auto& [then, today] : columns) {
    if (then->type.oid != today->type.oid) return std::nullopt;
  }
  std::string line = recast(update, "U", {"new", "unchanged"});
  line.pop_back();
  for (const char* member : {"new", "new_text"}) {
    line += fmt::format(
        R"(,"{}":{})", member,
        with_members_of(json::find(update.line, member), json::find(row->insert, member), columns));
  }
  return line += '}';
}

// A commit is in the stream a moment before it is visible, or longer if it waits for a standby.
std::optional<UnchangedValues::CurrentRow> UnchangedValues::read_row(const Change& update) try {
  const PluginOptions options = options_for(update);
  for (const auto deadline = Clock::now() + kLongestWait; Clock::now() < deadline; pause_for(1ms)) {
    const std::string lines =
        session_.extension.value().snapshot(session_.sql, options, update.leaf, kLongestWait);
    const std::string_view token = json::find(from_record(lines, "snapshot_start"), "token");
    if (!snapshot_in(json::to_string(token)).saw(update.transaction)) continue;
    CurrentRow row{TableSchema::parse(record_in(lines, "R")), record_in(lines, "I")};
    return row.schema.oid == update.oid ? std::optional(std::move(row)) : std::nullopt;
  }
  return std::nullopt;
} catch (const ServerError& error) {
  if (error.kind == Error::kTransient && error.sqlstate != kLockTimeout) throw;
  return std::nullopt;
}

// The old row names the columns of the key, which in a partition may not be the description's.
PluginOptions UnchangedValues::options_for(const Change& update) const {
  session_.store_pins();
  PluginOptions options = session_.options().with("add-tables", "*.*");
  options.pairs.emplace_back("piece-size", "1GB");
  options.pairs.emplace_back("piece-waits", "off");
  Row old_row;
  Row new_row;
  update.read_rows(old_row, new_row);
  const TableSchema& schema = update.table->schema;
  for (size_t index = 0; index < schema.columns.size(); ++index) {
    const bool is_in_key = old_row.kind == Row::Kind::kKey && old_row.cells[index].is_sent();
    if (!is_in_key && std::ranges::count(schema.key, index) == 0) continue;
    const std::string_view value = new_row.cells[index].json;
    options.pairs.emplace_back("piece-column", schema.columns[index].name);
    options.pairs.emplace_back("piece-value",
                               value.starts_with('"') ? json::to_string(value) : value);
  }
  return options;
}

}  // namespace wal2json::command
