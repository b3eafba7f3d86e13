#include "command/sources/common/unchanged_values.h"

#include "command/base/json.h"
#include "command/pg/connection.h"

namespace wal2json::command {
namespace {

constexpr Milliseconds kLongestWait = 1s;
constexpr Milliseconds kPauseAfterFailure = 10s;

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

// The old row names the columns of the key, which in a partition may not be the description's.
RowRequest request_for(const Change& update) {
  RowRequest request{.leaf = update.leaf, .patience = kLongestWait};
  Row old_row;
  Row new_row;
  update.read_rows(old_row, new_row);
  const TableSchema& schema = update.table->schema;
  for (size_t index = 0; index < schema.columns.size(); ++index) {
    const bool is_in_key = old_row.kind == Row::Kind::kKey && old_row.cells[index].is_sent();
    if (!is_in_key && std::ranges::count(schema.key, index) == 0) continue;
    const std::string_view value = new_row.cells[index].json;
    request.key.emplace_back(schema.columns[index].name,
                             value.starts_with('"') ? json::to_string(value) : value);
  }
  return request;
}

}  // namespace

std::optional<std::string> UnchangedValues::added_to(const Change& update) {
  if (!update.old_row().exists() || Clock::now() < next_try_[update.leaf]) return std::nullopt;
  const std::optional<CurrentRow> row = current_row(update);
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
std::optional<UnchangedValues::CurrentRow> UnchangedValues::current_row(const Change& update) try {
  const RowRequest request = request_for(update);
  for (const auto deadline = Clock::now() + kLongestWait; Clock::now() < deadline; pause_for(1ms)) {
    const std::optional<RowReading> reading = read_row_(request);
    if (!reading) break;
    if (!reading->snapshot.saw(update.transaction)) continue;
    CurrentRow row{TableSchema::parse(record_in(reading->lines, "R")),
                   record_in(reading->lines, "I")};
    return row.schema.oid == update.oid ? std::optional(std::move(row)) : std::nullopt;
  }
  return std::nullopt;
} catch (const ServerError& error) {
  if (error.kind == Error::kTransient && error.sqlstate != kLockTimeout) throw;
  return std::nullopt;
}

std::string record_in(std::string_view lines, std::string_view action) {
  const size_t start = lines.find(fmt::format("\n{{\"action\":\"{}\"", action));
  if (start == std::string_view::npos) return "";
  lines.remove_prefix(start + 1);
  return std::string(lines.substr(0, lines.find('\n')));
}

}  // namespace wal2json::command
