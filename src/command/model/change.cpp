#include "command/model/change.h"

#include <cstring>
#include <ctime>

#include "command/base/error.h"
#include "command/base/json.h"

namespace wal2json::command {
namespace {

// Gives whether the row has every column.
bool read_cells(std::string_view text, Row::Kind kind, const TableSchema& schema, Row& row) {
  const bool is_whole = kind == Row::Kind::kWhole;
  row.kind = kind;
  row.cells.assign(schema.columns.size(),
                   {is_whole ? Cell::Kind::kUnchanged : Cell::Kind::kOmitted});
  json::Members members(text);
  size_t count = 0;
  size_t index = 0;
  for (json::Member member; members.next(member); ++index, ++count) {
    index = schema.index_of(member.name, index);
    const bool is_null = member.value == "null";
    row.cells[index] = {is_null ? Cell::Kind::kNull : Cell::Kind::kValue, false, member.value};
  }
  return count == row.cells.size();
}

// `object` has a member for each column that `cell` is to make anew from that member's value.
void overwrite_cells(std::string_view object, const TableSchema& schema, Row& row, auto cell) {
  if (row.kind == Row::Kind::kNone) return;
  json::Members members(object);
  for (json::Member member; members.next(member);) {
    row.cells[schema.index_of(member.name)] = cell(member.value);
  }
}

Cell omitted_cell(std::string_view) {
  return {Cell::Kind::kOmitted};
}

Cell exact_text_cell(std::string_view text) {
  return {Cell::Kind::kValue, true, text};
}

// This rules a member out at far less cost than looking for it.
bool may_have(std::string_view line, std::string_view member) {
  return memmem(line.data(), line.size(), member.data(), member.size()) != nullptr;
}

}  // namespace

std::string_view RowText::value_of(const Column& column) const {
  return json::find(text_, column.json_name);
}

// The first row comes right after the table's name.
void Change::read_rows(Row& old_row, Row& new_row) const {
  constexpr size_t kLabelSize = 7;  // ,"new":
  const TableSchema& schema = table->schema;
  const size_t name = line.find(table->json_name);
  const std::string_view rest = line.substr(std::min(line.size(), name + table->json_name.size()));
  const bool has_old = rest.starts_with(R"(,"old":)");

  old_row.kind = new_row.kind = Row::Kind::kNone;
  bool is_complete = true;
  if (has_old) {
    is_complete = read_cells(rest.substr(kLabelSize), Row::Kind::kWhole, schema, old_row);
  } else if (rest.starts_with(R"(,"key":)")) {
    read_cells(rest.substr(kLabelSize), Row::Kind::kKey, schema, old_row);
  }
  if (kind != Kind::kDelete) {
    const bool is_first = rest.starts_with(R"(,"new":)");
    const std::string_view text =
        is_first ? rest.substr(kLabelSize) : json::Members(line).skip_to("new");
    is_complete &= read_cells(text, Row::Kind::kWhole, schema, new_row);
  }
  if (!is_complete && may_have(rest, R"(omitted":{)")) {
    Row& row = kind == Kind::kDelete ? old_row : new_row;
    overwrite_cells(json::find(line, "omitted"), schema, row, omitted_cell);
    overwrite_cells(json::find(line, "old_omitted"), schema, old_row, omitted_cell);
  }
  if (schema.has_json && may_have(rest, R"(_text":{)")) {
    const std::string_view old_texts = json::find(line, has_old ? "old_text" : "key_text");
    overwrite_cells(old_texts, schema, old_row, exact_text_cell);
    overwrite_cells(json::find(line, "new_text"), schema, new_row, exact_text_cell);
  }
}

RowText Change::old_row() const {
  if (kind == Kind::kInsert) return RowText();
  const std::string_view key = json::Members(line).skip_to("key");
  return RowText(key.empty() ? json::Members(line).skip_to("old") : key);
}

RowText Change::new_row() const {
  return kind == Kind::kDelete ? RowText() : RowText(json::Members(line).skip_to("new"));
}

bool Change::has_unchanged_cells() const {
  return !json::find(line, "unchanged").empty();
}

// A line has it before any row, and no string can hold these quotes.
std::optional<Lsn> Change::lsn() const {
  constexpr std::string_view kLabel = R"(,"lsn":")";
  const size_t label = line.find(kLabel);
  if (label == std::string_view::npos) return std::nullopt;
  const std::string_view rest = line.substr(label + kLabel.size());
  return parse_lsn(rest.substr(0, rest.find('"')));
}

uint64_t Change::xid() const {
  return json::to_number(json::find(line, "xid"));
}

// Format 3 writes it in UTC. A time that the C library cannot read, as an origin may give, is 1970.
std::chrono::sys_time<std::chrono::microseconds> Change::commit_time() const {
  const std::string text(json::find(line, "timestamp"));
  std::tm utc{};
  const char* rest = strptime(text.c_str(), "\"%Y-%m-%dT%H:%M:%S", &utc);
  if (rest == nullptr) return {};
  std::string fraction(rest + (*rest == '.' ? 1 : 0));
  fraction.resize(std::min(fraction.size(), fraction.find_first_not_of("0123456789")));
  fraction.resize(6, '0');
  return std::chrono::sys_seconds(std::chrono::seconds(timegm(&utc))) +
         std::chrono::microseconds(parse_number(fraction).value_or(0));
}

Lsn Change::end_lsn() const {
  return json::to_lsn(json::find(line, "nextlsn"));
}

std::string Change::reason() const {
  const std::string_view reason = json::find(record, "reason");
  return reason.empty() ? "" : json::to_string(reason);
}

bool Change::is_of_partition() const {
  const std::vector<std::string_view> tables = json::elements(json::find(line, "tables"));
  return !tables.empty() && !json::find(tables.front(), "root").empty();
}

bool Change::is_transactional() const {
  return json::find(line, "transactional") == "true";
}

std::string_view Change::json_prefix() const {
  return json::find(line, "prefix");
}

std::string Change::content() const {
  const std::string_view text = json::find(line, "content");
  if (!text.empty()) return json::to_string(text);
  return from_hex(json::to_string(json::find(line, "content_hex")));
}

std::string recast(const Change& change, std::string_view action,
                   std::initializer_list<std::string_view> left_out) {
  json::Members members(change.line);
  json::Member member;
  members.next(member);
  std::string text = fmt::format(R"({{"{}":"{}")", member.name, action);
  while (members.next(member)) {
    const auto matches = [&](std::string_view word) { return member.name.starts_with(word); };
    if (std::ranges::none_of(left_out, matches)) add_item(text, member.text);
  }
  return text += '}';
}

std::string as_delete(const Change& update) {
  return recast(update, "D", {"new", "changed", "unchanged", "omitted"});
}

std::string as_insert(const Change& update) {
  return recast(update, "I", {"key", "old", "changed"});
}

std::string notice_line(Change::Kind kind, std::string_view json_name, Oid oid,
                        std::string_view reason) {
  return fmt::format(R"({{"action":"{}",{},"oid":{},"reason":{}}})",
                     kind == Change::Kind::kGone ? "gone" : "stale", json_name, oid,
                     json::quote(reason));
}

}  // namespace wal2json::command
