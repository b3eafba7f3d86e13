#include "command/sources/common/classic.h"

#include <cstring>

#include "command/base/json.h"

namespace wal2json::command {
namespace {

// No string can hold these quotes, so the label is only found in a real message.
constexpr std::string_view kSchemaLabel = R"("prefix":"wal2json.schema",)";

}  // namespace

// Every document of format 1 is searched, and std::string_view::find would stop at each quote.
bool has_schema_message(std::string_view text) {
  return memmem(text.data(), text.size(), kSchemaLabel.data(), kSchemaLabel.size()) != nullptr;
}

std::string make_schema_message(int format_version, std::string_view record) {
  const std::string members =
      fmt::format(R"("transactional":false,{}"content":{})", kSchemaLabel, json::quote(record));
  return format_version == 1 ? fmt::format(R"({{"change":[{{"kind":"message",{}}}]}})", members)
                             : fmt::format(R"({{"action":"M",{}}})", members);
}

void take_end_of_document(Batch& batch, bool keeps_member) {
  json::Members members(batch.bytes.substr(0, batch.bytes.find(R"("change":)")));
  for (json::Member member; members.next(member);) {
    if (member.name != "nextlsn") continue;
    if (batch.kind == Batch::Kind::kCommitted) batch.position = json::to_lsn(member.value);
    if (keeps_member || member.text.end() == batch.bytes.end()) return;
    const size_t size = member.text.size() + 1;  // with its comma
    char* start = batch.memory.get() + (batch.bytes.data() - batch.memory.get());
    std::memmove(start + size, start, member.text.data() - start);
    return batch.bytes.remove_prefix(size);
  }
}

std::string_view classic_value_in(std::string_view row, int format_version, bool is_old,
                                  std::string_view json_name) {
  const auto elements_of = [](std::string_view object, std::string_view member) {
    const std::string_view list = object.empty() ? object : json::find(object, member);
    return list.empty() ? std::vector<std::string_view>() : json::elements(list);
  };
  const std::string name = fmt::format(R"("{}")", json_name);
  if (format_version == 2) {
    for (const std::string_view column : elements_of(row, is_old ? "identity" : "columns")) {
      if (json::find(column, "name") == name) return json::find(column, "value");
    }
    return {};
  }
  if (is_old) row = json::find(row, "oldkeys");
  const auto names = elements_of(row, is_old ? "keynames" : "columnnames");
  const auto values = elements_of(row, is_old ? "keyvalues" : "columnvalues");
  const auto place = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
  return place < std::min(names.size(), values.size()) ? values[place] : std::string_view();
}

std::string token_in_marker(std::string_view marker) {
  const auto changes = json::elements(json::find(marker, "change"));
  return json::to_string(json::find(changes.empty() ? marker : changes[0], "content"));
}

std::string make_truncate(std::string_view marker, std::string_view json_name) {
  std::string head = "{";
  json::Members members(marker);
  for (json::Member member; members.next(member) && member.name != "transactional";) {
    if (member.name == "change") {
      return fmt::format(R"({}"change":[{{"kind":"truncate",{}}}]}})", head, json_name);
    }
    head += fmt::format("{},", member.name == "action" ? R"("action":"T")" : member.text);
  }
  return fmt::format("{}{}}}", head, json_name);
}

}  // namespace wal2json::command
