#include "command/sources/common/parser.h"

#include <array>

#include "command/base/json.h"
#include "command/sources/common/classic.h"
#include "wal2json/options/options.h"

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
  if (kind == R"("truncate")") return Change::Kind::kTruncate;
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
    if (is_like_last_row(line)) {
      Change row{.kind = last_row_.kind, .from = from, .line = line, .table = last_row_.table};
      place(row);
      take(row);
    } else if (format_version_ == 1 && line.starts_with(R"({"kind":)")) {
      read_element(line, from, take);
    } else {
      read_line(line, from, take);
    }
  }
}

// Between the action and the table there may be a position, which mostly keeps its length.
bool Parser::is_like_last_row(std::string_view line) const {
  if (last_row_.table == nullptr || line.size() < last_head_.size()) return false;
  const std::string_view head = last_head_;
  const auto is_alike = [&](size_t start, size_t end) {
    return line.substr(start, end - start) == head.substr(start, end - start);
  };
  return is_alike(0, last_lsn_.first) && is_alike(last_lsn_.second, head.size());
}

void Parser::read_line(std::string_view line, Change::From from, const TakeChange& take) {
  if (format_version_ == 1) return read_document({.from = from, .line = line}, take);
  Change change{.kind = kind_of_line(line), .from = from, .line = line};
  if (change.kind == Change::Kind::kMessage) return read_message(change, take);
  if (change.kind == Change::Kind::kTruncate) return read_truncate(change, take);
  if (change.kind == Change::Kind::kBegin && format_version_ >= 3) {
    transaction_ = parse_number(json::find(line, "xid")).value_or(0);
  }
  read_table(change);
  if (change.is_row()) {
    // With the comma, table "a" does not pass for one whose name goes on with a quote.
    last_head_ = line.substr(0, json_name_in(line).end() - line.begin() + 1);
    last_row_ = change;
    constexpr std::string_view kLsnLabel = R"(,"lsn":")";
    const size_t label = last_head_.find(kLsnLabel);
    const size_t start = label != std::string::npos ? label + kLsnLabel.size() : 0;
    last_lsn_ = {start, start != 0 ? last_head_.find('"', start) : 0};
  }
  std::string shown;
  if (change.kind == Change::Kind::kStale && from == Change::From::kStream) {
    change.line = shown = recast(change, "stale", {"condition"});  // which only mark-rows adds
  }
  if (change.kind == Change::Kind::kSchema) {
    change.table->schema = TableSchema::parse(line);
    change.table->prepared.reset();
  }
  take(change);
  forget_if_gone(change);
}

void Parser::read_table(Change& change) {
  if (!change.is_row() && !is_about_whole_table(change.kind)) return;
  change.table = table_in(change.record);
  if (change.table == nullptr) throw lacks_table();
  place(change);
  if (change.is_row()) return;
  change.leaf = change.oid = json::to_number(json::find(change.record, "oid"));
  names_[change.oid].insert(change.table->json_name);
  const std::string_view partition = json::find(change.record, "partition");
  if (!partition.empty()) change.leaf = json::to_number(json::find(partition, "oid"));
}

void Parser::place(Change& change) const {
  change.transaction = transaction_;
  change.oid = format_version_ >= 3 ? change.table->schema.oid : marked_table_;
  change.leaf = change.oid == marked_table_ ? marked_leaf_ : change.oid;
}

// Formats 1 and 2 have a record for each table already.
void Parser::read_truncate(Change truncate, const TakeChange& take) {
  const std::string_view list = json::find(truncate.line, "tables");
  const std::vector<std::string_view> tables = json::elements(list);
  if (tables.empty() && format_version_ >= 3) throw lacks_table();
  if (tables.empty()) truncate.table = table_in(truncate.line);
  std::vector<std::string> lines(tables.size());
  std::vector<Change> parts(tables.size(), truncate);
  for (size_t index = 0; index < tables.size(); ++index) {
    lines[index] = fmt::format("{}[{}]{}", std::string_view(truncate.line.begin(), list.begin()),
                               tables[index], std::string_view(list.end(), truncate.line.end()));
    parts[index].record = parts[index].line = lines[index];
    // A partition that is truncated alone belongs with the root that its rows were sent as.
    const std::string_view root = json::find(tables[index], "root");
    parts[index].table = table_in(root.empty() ? tables[index] : root);
    if (parts[index].table == nullptr) throw lacks_table();
  }
  truncate.parts = parts;
  take(truncate);
}

void Parser::read_document(const Change& document, const TakeChange& take) {
  const std::string_view line = document.line;
  const bool wants_elements = has_marks_ || counts_rows_ || document.from == Change::From::kCopy ||
                              has_schema_message(line);
  const std::string_view list = wants_elements ? json::find(line, "change") : "";
  if (list.empty()) return take(document);
  for (const std::string_view element : json::elements(list)) {
    read_element(element, document.from, take);
  }
  const std::string frame = fmt::format("{}[]{}", std::string_view(line.begin(), list.begin()),
                                        std::string_view(list.end(), line.end()));
  take({.from = document.from, .line = frame});
}

void Parser::read_element(std::string_view element, Change::From from, const TakeChange& take) {
  Change change{
      .kind = kind_of_element(element), .from = from, .line = element, .is_element = true};
  if (change.kind == Change::Kind::kMessage) return read_message(change, take);
  if (change.kind == Change::Kind::kTruncate) return read_truncate(change, take);
  read_table(change);
  take(change);
}

// A schema in a message has only the table's name and OID, so the table gets none.
void Parser::read_message(Change message, const TakeChange& take) {
  const auto content = [&] { return json::to_string(json::find(message.line, "content")); };
  const std::string_view prefix = message.json_prefix();
  const std::string_view bare = prefix.size() < 2 ? "" : prefix.substr(1, prefix.size() - 2);
  if (has_marks_ && bare == kMarkPrefix) return read_mark(content());
  if (format_version_ >= 3 || !has_schema_message(message.line)) return take(message);
  const std::string record = content();
  if (is_about_whole_table(kind_of_line(record))) {
    message.kind = kind_of_line(record);
    message.record = record;
    read_table(message);
  }
  take(message);
  forget_if_gone(message);
}

// It has the transaction's id, the table that holds the rows, and the one that they are sent as.
void Parser::read_mark(std::string_view content) {
  for (uint32_t* field : {&transaction_, &marked_leaf_, &marked_table_}) {
    const std::string_view number = content.substr(0, content.find(' '));
    *field = json::to_number(number);
    content.remove_prefix(std::min(content.size(), number.size() + 1));
  }
}

Table& Parser::table_named(std::string_view json_name) {
  if (const auto known = tables_.find(json_name); known != tables_.end()) return known->second;
  return tables_.try_emplace(std::string(json_name), Table::named(json_name)).first->second;
}

Table* Parser::table_in(std::string_view object) {
  const std::string_view json_name = json_name_in(object);
  return json_name.empty() ? nullptr : &table_named(json_name);
}

// It goes under every name that it has had, unless that belongs to another table already.
void Parser::forget_if_gone(const Change& change) {
  if (change.kind != Change::Kind::kGone || change.from == Change::From::kEngine) return;
  last_row_ = {};
  for (const std::string& name : names_[change.oid]) {
    const auto found = tables_.find(name);
    if (found == tables_.end()) continue;
    const Oid owner = found->second.schema.oid;
    if (owner == change.oid || owner == 0) tables_.erase(found);
  }
  names_.erase(change.oid);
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
