#include "reader/records/records.h"

#include <array>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "reader/base/json.h"

namespace wal2json::reader {
namespace {

constexpr std::string_view kOpening = R"({"action":")";

Action action_of(std::string_view line) {
  static constexpr auto kActions = std::to_array<std::pair<std::string_view, Action>>({
      {"I\"", Action::kInsert},
      {"U\"", Action::kUpdate},
      {"D\"", Action::kDelete},
      {"B\"", Action::kBegin},
      {"C\"", Action::kCommit},
      {"R\"", Action::kRelation},
      {"T\"", Action::kTruncate},
      {"M\"", Action::kMessage},
      {"snapshot_start\"", Action::kSnapshotStart},
      {"snapshot_stop\"", Action::kSnapshotStop},
      {"stale\"", Action::kStale},
      {"gone\"", Action::kGone},
  });
  if (!line.starts_with(kOpening)) return Action::kDocument;
  line.remove_prefix(kOpening.size());
  for (const auto& [name, action] : kActions) {
    if (line.starts_with(name)) return action;
  }
  return Action::kOther;
}

bool may_name_table(Action action) {
  return action != Action::kBegin && action != Action::kCommit && action != Action::kMessage &&
         action != Action::kDocument;
}

// Formats 1 and 2 can be told to leave the schema out.
std::string_view table_fields(std::string_view object) {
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

void describe(Table& table, std::string_view relation) {
  table.description = concat(kOpening, "R\",", relation.substr(relation.find(table.fields)));
  table.oid = json::to_number(json::find(relation, "oid"));
  table.columns.clear();
  for (const std::string_view column : json::elements(json::find(relation, "columns"))) {
    table.columns.push_back(json::to_string(json::find(column, "name")));
  }
  const bool is_full = json::find(relation, "identity") == R"("full")";
  const auto key = json::elements(json::find(relation, is_full ? "pk" : "key"));
  table.key.assign(key.begin(), key.end());
  table.prepared.reset();
}

Ending ending_of_document(std::string_view document) {
  const size_t changes = std::min(document.find(R"("change":)"), document.size());
  if (document.substr(0, changes).find(R"("partial":true)") != std::string_view::npos) {
    return Ending::kInTransaction;
  }
  const bool stands_alone =
      document.substr(changes).starts_with(R"("change":[{"kind":"message","transactional":false)");
  return stands_alone ? Ending::kLogicalMessage : Ending::kCommit;
}

}  // namespace

Record RecordReader::read(std::string_view line) {
  if (last_row_.table != nullptr && line.starts_with(last_head_)) {
    return {line, last_row_.action, last_row_.table};
  }
  Record record{line, action_of(line)};
  if (!may_name_table(record.action)) return record;
  record.table = table_in(line);
  if (record.table == nullptr) return record;

  if (record.action == Action::kRelation) describe(*record.table, line);
  if (record.is_row()) {
    // With the comma, table "a" does not pass for one whose name goes on with a quote.
    last_head_ = line.substr(0, table_fields(line).end() - line.begin() + 1);
    last_row_ = record;
  }
  return record;
}

Table* RecordReader::table_in(std::string_view object) {
  const std::string_view fields = table_fields(object);
  if (fields.empty()) return nullptr;
  if (const auto known = tables_.find(fields); known != tables_.end()) return &known->second;
  Table& table = tables_[std::string(fields)];
  table.fields = fields;
  if (fields.starts_with(R"("schema")")) {
    table.schema = json::to_string(json::find(object, "schema"));
  }
  table.name = json::to_string(json::find(object, "table"));
  return &table;
}

void RecordReader::split_truncate(const Record& truncate,
                                  const std::function<void(const Record&)>& take) {
  const std::string_view list = json::find(truncate.text, "tables");
  const std::string_view before(truncate.text.begin(), list.begin());
  const std::string_view after(list.end(), truncate.text.end());
  for (const std::string_view table : json::elements(list)) {
    // A partition that is truncated alone belongs with the root that its rows were sent as.
    const std::string_view root = json::find(table, "root");
    const std::string text = concat(before, "[", table, "]", after);
    take({text, Action::kTruncate, table_in(root.empty() ? table : root)});
  }
}

void RecordReader::forget(const Table& table) {
  last_row_ = {};
  tables_.erase(tables_.find(table.fields));
}

std::string make_notice(std::string_view action, std::string_view fields, Oid oid,
                        std::string_view reason) {
  return concat(kOpening, action, "\",", fields, R"(,"oid":)", oid, R"(,"reason":")", reason,
                "\"}");
}

Ending ending_of(std::string_view message) {
  if (action_of(message) == Action::kDocument) return ending_of_document(message);
  const std::string_view last = message.substr(message.rfind('\n') + 1);
  const Action action = action_of(last);
  if (action == Action::kCommit) return Ending::kCommit;
  const bool stands_alone =
      action == Action::kMessage && json::find(last, "transactional") == "false";
  return stands_alone ? Ending::kLogicalMessage : Ending::kInTransaction;
}

std::optional<Lsn> commit_lsn_of(std::string_view message) {
  if (action_of(message) != Action::kBegin) return std::nullopt;
  const std::string_view lsn = json::find(message, "lsn");
  return lsn.empty() ? std::nullopt : std::optional(json::to_lsn(lsn));
}

std::optional<std::chrono::system_clock::time_point> commit_time_of(std::string_view message) {
  if (action_of(message) != Action::kBegin) return std::nullopt;
  const std::string text(json::find(message, "timestamp"));
  std::tm utc{};
  const char* fraction = strptime(text.c_str(), "\"%Y-%m-%dT%H:%M:%S", &utc);
  if (fraction == nullptr) return std::nullopt;
  return std::chrono::system_clock::from_time_t(timegm(&utc)) +
         Milliseconds(static_cast<int>(1000 * std::strtod(fraction, nullptr)));
}

}  // namespace wal2json::reader
