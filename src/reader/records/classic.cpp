#include "reader/records/classic.h"

#include <cstring>

#include "reader/base/json.h"

namespace wal2json::reader {
namespace {

// No string can hold these quotes, so the label is only found in a real message.
constexpr std::string_view kSchemaLabel = R"("prefix":"wal2json.schema",)";

// Every document of format 1 is searched, and std::string_view::find stops at each quote.
const char* find_schema_label(std::string_view text) {
  return static_cast<const char*>(
      memmem(text.data(), text.size(), kSchemaLabel.data(), kSchemaLabel.size()));
}

}  // namespace

std::vector<std::string> schema_records_in(const Record& record) {
  std::vector<std::string> records;
  if (record.action != Action::kMessage && record.action != Action::kDocument) return records;
  if (find_schema_label(record.text) == nullptr) return records;
  const std::vector<std::string_view> messages =
      record.action == Action::kMessage ? std::vector{record.text}
                                        : json::elements(json::find(record.text, "change"));
  for (const std::string_view message : messages) {
    if (find_schema_label(message) == nullptr) continue;
    records.push_back(json::to_string(json::find(message, "content")));
  }
  return records;
}

std::string make_schema_message(int format_version, std::string_view record) {
  const std::string members =
      concat(R"("transactional":false,)", kSchemaLabel, R"("content":)", json::quote(record));
  return format_version == 1 ? concat(R"({"change":[{"kind":"message",)", members, "}]}")
                             : concat(R"({"action":"M",)", members, "}");
}

std::string token_in_marker(std::string_view marker) {
  const auto changes = json::elements(json::find(marker, "change"));
  return json::to_string(json::find(changes.empty() ? marker : changes[0], "content"));
}

std::string make_truncate(std::string_view marker, std::string_view table_fields) {
  std::string head = "{";
  json::Members members(marker);
  for (json::Member member; members.next(member) && member.name != "transactional";) {
    if (member.name == "change") {
      return concat(head, R"("change":[{"kind":"truncate",)", table_fields, "}]}");
    }
    head += concat(member.name == "action" ? R"("action":"T")" : member.text, ",");
  }
  return concat(head, table_fields, "}");
}

}  // namespace wal2json::reader
