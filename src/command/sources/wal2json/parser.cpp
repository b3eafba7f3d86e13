#include "command/sources/wal2json/parser.h"

#include <array>

#include "command/base/json.h"
#include "command/sources/wal2json/classic.h"

namespace wal2json::command {
namespace {

constexpr std::string_view kOpening = R"({"action":")";

bool is_document(std::string_view line) {
  return !line.starts_with(kOpening);
}

Change::Kind kind_of_line(std::string_view line) {
  using enum Change::Kind;
  static constexpr auto kActions = std::to_array<std::pair<std::string_view, Change::Kind>>({
      {"I\"", kInsert},
      {"U\"", kUpdate},
      {"D\"", kDelete},
      {"B\"", kBegin},
      {"C\"", kCommit},
      {"R\"", kSchema},
      {"T\"", kTruncate},
      {"M\"", kMessage},
      {"snapshot_start\"", kCopyStart},
      {"snapshot_stop\"", kCopyStop},
      {"stale\"", kStale},
      {"gone\"", kGone},
  });
  if (is_document(line)) return kOther;
  line.remove_prefix(kOpening.size());
  for (const auto& [name, kind] : kActions) {
    if (line.starts_with(name)) return kind;
  }
  return kOther;
}

// Of an element of format 1's "change".
Change::Kind kind_of_element(std::string_view element) {
  const std::string_view kind = json::find(element, "kind");
  if (kind == R"("insert")") return Change::Kind::kInsert;
  if (kind == R"("update")") return Change::Kind::kUpdate;
  if (kind == R"("delete")") return Change::Kind::kDelete;
  return kind == R"("message")" ? Change::Kind::kMessage : Change::Kind::kOther;
}

bool is_about_whole_table(Change::Kind kind) {
  using enum Change::Kind;
  return kind == kSchema || kind == kCopyStart || kind == kCopyStop || kind == kStale ||
         kind == kGone;
}

// Formats 1 and 2 can be told to leave the schema out.
std::string_view json_name_in(std::string_view object) {
  const char* start = nullptr;
  json::Members members(object);
  for (json::Member member; members.next(member);) {
    if (member.name == "schema") start = member.text.begin();
    if (member.name == "table") {
      return {start != nullptr ? start : member.text.begin(), member.text.end()};
    }
  }
  return {};
}

Error lacks_table() {
  return {Error::kPermanent, "the plugin has sent a record that lacks its table"};
}

Batch::Kind kind_of_document(std::string_view document) {
  const size_t changes = std::min(document.find(R"("change":)"), document.size());
  if (document.substr(0, changes).find(R"("partial":true)") != std::string_view::npos) {
    return Batch::Kind::kUnfinished;
  }
  const bool stands_alone =
      document.substr(changes).starts_with(R"("change":[{"kind":"message","transactional":false)");
  return stands_alone ? Batch::Kind::kStandalone : Batch::Kind::kCommitted;
}

}  // namespace

void Parser::read(std::string_view lines, Change::From from, const TakeChange& take) {
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(lines.size(), line.size() + 1));
    if (last_row_.table != nullptr && line.starts_with(last_head_)) {
      take({.kind = last_row_.kind, .from = from, .line = line, .table = last_row_.table});
    } else {
      read_line(line, from, take);
    }
  }
}

void Parser::read_line(std::string_view line, Change::From from, const TakeChange& take) {
  const Change change = read_head(line, from);
  if (change.is_row()) {
    // With the comma, table "a" does not pass for one whose name goes on with a quote.
    last_head_ = line.substr(0, json_name_in(line).end() - line.begin() + 1);
    last_row_ = change;
  }
  if (change.kind == Change::Kind::kSchema) {
    change.table->schema = TableSchema::parse(line);
    change.table->prepared.reset();
  }
  if (change.kind == Change::Kind::kTruncate) return read_truncate(change, take);
  take(change);
  forget_if_gone(change);
  if (format_version_ == 1) read_document(change, take);
  if (format_version_ == 2 && change.kind == Change::Kind::kMessage) {
    read_schema_message(line, from, take);
  }
}

Change Parser::read_head(std::string_view line, Change::From from) {
  Change change{.kind = kind_of_line(line), .from = from, .line = line};
  if (!change.is_row() && !is_about_whole_table(change.kind)) return change;
  change.table = table_in(line);
  if (change.table == nullptr) throw lacks_table();
  if (!change.is_row()) change.oid = json::to_number(json::find(line, "oid"));
  return change;
}

// Format 2 has a record for each table already.
void Parser::read_truncate(Change truncate, const TakeChange& take) {
  const std::string_view list = json::find(truncate.line, "tables");
  const std::vector<std::string_view> tables = json::elements(list);
  if (tables.empty() && format_version_ >= 3) throw lacks_table();
  std::vector<std::string> lines(tables.size());
  std::vector<Change> parts(tables.size(), truncate);
  for (size_t index = 0; index < tables.size(); ++index) {
    lines[index] = fmt::format("{}[{}]{}", std::string_view(truncate.line.begin(), list.begin()),
                               tables[index], std::string_view(list.end(), truncate.line.end()));
    parts[index].line = lines[index];
    // A partition that is truncated alone belongs with the root that its rows were sent as.
    const std::string_view root = json::find(tables[index], "root");
    parts[index].table = table_in(root.empty() ? tables[index] : root);
    if (parts[index].table == nullptr) throw lacks_table();
  }
  truncate.parts = parts;
  take(truncate);
}

void Parser::read_document(const Change& document, const TakeChange& take) {
  const bool wants_rows = counts_rows_ || document.from == Change::From::kCopy;
  if (!wants_rows && !has_schema_message(document.line)) return;
  for (const std::string_view element : json::elements(json::find(document.line, "change"))) {
    Change change{kind_of_element(element), document.from, element, true};
    if (change.kind == Change::Kind::kMessage) read_schema_message(element, document.from, take);
    if (!wants_rows || !change.is_row()) continue;
    change.table = table_in(element);
    if (change.table != nullptr) take(change);
  }
}

// Its schema has only the table's name and OID, so the table gets none.
void Parser::read_schema_message(std::string_view message, Change::From from,
                                 const TakeChange& take) {
  if (from != Change::From::kStream || !has_schema_message(message)) return;
  const std::string line = json::to_string(json::find(message, "content"));
  Change change = read_head(line, from);
  change.is_nested = true;
  if (!is_about_whole_table(change.kind)) return;
  take(change);
  forget_if_gone(change);
}

Table& Parser::table_named(std::string_view json_name) {
  if (const auto known = tables_.find(json_name); known != tables_.end()) return known->second;
  return tables_.try_emplace(std::string(json_name), Table::named(json_name)).first->second;
}

Table* Parser::table_in(std::string_view object) {
  const std::string_view json_name = json_name_in(object);
  return json_name.empty() ? nullptr : &table_named(json_name);
}

// A copy is ahead of the stream, so the name may belong to a later table already.
void Parser::forget_if_gone(const Change& change) {
  if (change.kind != Change::Kind::kGone || change.from == Change::From::kEngine) return;
  if (change.table->schema.oid != change.oid && !change.is_nested) return;
  last_row_ = {};
  tables_.erase(tables_.find(change.table->json_name));
}

Batch::Kind kind_of_batch(std::string_view lines) {
  if (is_document(lines)) return kind_of_document(lines);
  const std::string_view last = lines.substr(lines.rfind('\n') + 1);
  const Change change{.kind = kind_of_line(last), .line = last};
  if (change.kind == Change::Kind::kCommit) return Batch::Kind::kCommitted;
  const bool stands_alone = change.kind == Change::Kind::kMessage && !change.is_transactional();
  return stands_alone ? Batch::Kind::kStandalone : Batch::Kind::kUnfinished;
}

std::optional<Change> begin_in(std::string_view lines) {
  if (kind_of_line(lines) != Change::Kind::kBegin) return std::nullopt;
  return Change{.kind = Change::Kind::kBegin, .line = lines.substr(0, lines.find('\n'))};
}

}  // namespace wal2json::command
