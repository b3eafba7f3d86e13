#include "command/destinations/delta/records.h"

#include <array>

#include "command/base/error.h"
#include "command/base/json.h"

namespace wal2json::command::delta {
namespace {

constexpr auto kStandings =
    std::to_array<std::string_view>({R"("shown")", R"("draft")", R"("void")"});

// Readers decode a percent sign, and some take a plus or an equals sign for more than it is.
std::string folder_name(std::string_view name) {
  std::string safe;
  for (const char& byte : name) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_' ||
                          byte == '-' || !is_ascii({&byte, 1});
    safe += is_plain ? std::string(1, byte) : '.' + to_hex({&byte, 1});
  }
  return safe == "_delta_log" ? ".5fdelta_log" : safe;
}

}  // namespace

std::string folder_for(const TableName& name) {
  return fmt::format("{}/{}/", folder_name(name.schema), folder_name(name.table));
}

TableRecord TableRecord::parse(std::string_view text) {
  const auto* standing = std::ranges::find(kStandings, json::find(text, "rows"));
  if (standing == kStandings.end())
    throw Error(Error::kPermanent, "the destination was written by a later release of wal2json");
  TableRecord record{TableName::parse(text), json::to_string(json::find(text, "folder")),
                     static_cast<Standing>(standing - kStandings.begin()),
                     TableSchema::parse(json::find(text, "description"))};
  record.layout = Layout::parse(json::find(text, "layout"), record.schema);
  return record;
}

std::string TableRecord::json() const {
  return fmt::format(R"({{{},"folder":{},"rows":{},"layout":{},"description":{}}})", name.json(),
                     json::quote(folder), kStandings.at(static_cast<size_t>(standing)),
                     layout.json(), schema.record);
}

FolderRecord FolderRecord::parse(std::string_view text) {
  const Json record = Json::parse(text);
  return {record.at("table"), record.at("version"),
          WallTime(Milliseconds(record.at("emptied_at").get<int64_t>()))};
}

std::string FolderRecord::json() const {
  return Json{
      {"table", table}, {"version", version}, {"emptied_at", emptied_at.time_since_epoch().count()}}
      .dump();
}

Publication Publication::parse(std::string_view text) {
  const Json record = Json::parse(text);
  return {record.at("version"), record.at("actions")};
}

std::string Publication::json() const {
  return Json{{"version", version}, {"actions", actions}}.dump();
}

std::string draft_entries(Oid table) {
  return fmt::format("delta file {} ", table);
}

std::map<std::string, std::string_view> entries_under(const Entries& entries,
                                                      std::string_view start) {
  std::map<std::string, std::string_view> found;
  for (auto entry = entries.lower_bound(std::string(start));
       entry != entries.end() && entry->first.starts_with(start); ++entry) {
    found[entry->first.substr(start.size())] = entry->second;
  }
  return found;
}

Entries checkpoint_among(Entries entries) {
  std::erase_if(entries, [](const auto& entry) { return entry.first.starts_with("delta "); });
  return entries;
}

}  // namespace wal2json::command::delta
