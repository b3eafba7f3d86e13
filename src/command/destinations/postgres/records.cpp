#include "command/destinations/postgres/records.h"

#include "command/base/error.h"
#include "command/base/json.h"

namespace wal2json::command::postgres {
namespace {

constexpr uint64_t kRecordsVersion = 1;

// Names have the source's bytes, which need not be UTF-8, and so no JSON library would take them.
class Object {
 public:
  explicit Object(std::string_view text) : text_(text) {}

  std::string_view json(std::string_view name) const { return json::find(text_, name); }
  std::string text(std::string_view name) const { return json::to_string(json(name)); }
  uint64_t number(std::string_view name) const { return json::to_number(json(name)); }
  bool flag(std::string_view name) const { return json(name) == "true"; }

  template <typename List>
  List numbers(std::string_view name) const {
    List list;
    for (const std::string_view each : json::elements(json(name)))
      list.insert(list.end(), json::to_number(each));
    return list;
  }

  std::map<uint64_t, std::string> texts(std::string_view name) const {
    std::map<uint64_t, std::string> all;
    json::Members members(json(name));
    for (json::Member member; members.next(member);)
      all[json::to_number(member.name)] = json::to_string(member.value);
    return all;
  }

 private:
  std::string_view text_;
};

std::string names_as_json(const std::map<uint64_t, std::string>& names) {
  std::string members;
  for (const auto& [key, name] : names)
    add_item(members, fmt::format(R"("{}":{})", key, json::quote(name)));
  return '{' + members + '}';
}

}  // namespace

TargetTable TargetTable::parse(std::string_view text) {
  const Object object(text);
  TargetTable table{.name = TableName::parse(text),
                    .schema = TableSchema::parse(object.json("description")),
                    .attachment = {static_cast<Oid>(object.number("parent")), object.text("bound")},
                    .is_created = object.flag("is_created"),
                    .is_partitioned = object.flag("is_partitioned"),
                    .is_partition = object.flag("is_partition"),
                    .is_view = object.flag("is_view"),
                    .needs_refresh = object.flag("needs_refresh"),
                    .rows = static_cast<Rows>(object.number("rows")),
                    .has_foreign_rows = object.flag("has_foreign_rows"),
                    .is_stale = object.flag("is_stale"),
                    .is_staged = object.flag("is_staged"),
                    .loose_columns = object.numbers<std::set<uint64_t>>("loose_columns"),
                    .lacks_key = object.flag("lacks_key"),
                    .left_at = object.number("left_at")};
  table.columns = object.texts("columns");
  table.computed = object.texts("computed");
  table.computed_as = object.texts("computed_as");
  return table;
}

std::string TargetTable::json() const {
  return fmt::format(
      R"({{{},"columns":{},"computed":{},"computed_as":{},"parent":{},"bound":{},)"
      R"("is_created":{},"is_partitioned":{},)"
      R"("is_partition":{},"is_view":{},"needs_refresh":{},"rows":{},"has_foreign_rows":{},"is_stale":{},)"
      R"("is_staged":{},"loose_columns":[{}],"lacks_key":{},"left_at":{},"description":{}}})",
      name.json(), names_as_json(columns), names_as_json(computed), names_as_json(computed_as),
      attachment.parent, json::quote(attachment.bound), is_created, is_partitioned, is_partition,
      is_view, needs_refresh, static_cast<int>(rows), has_foreign_rows, is_stale, is_staged,
      fmt::join(loose_columns, ","), lacks_key, left_at, schema.record);
}

TargetType TargetType::parse(std::string_view text) {
  const Object object(text);
  TargetType type{.name = TableName::parse(text),
                  .parts = object.numbers<std::vector<Oid>>("parts")};
  for (const std::string_view label : json::elements(object.json("labels"))) {
    type.labels.push_back(json::to_string(label));
  }
  return type;
}

std::string TargetType::json() const {
  std::string list;
  for (const std::string& label : labels) add_item(list, json::quote(label));
  return fmt::format(R"({{{},"labels":[{}],"parts":[{}]}})", name.json(), list,
                     fmt::join(parts, ","));
}

Notes Notes::read(const Entries& entries) {
  if (!entries.contains(kEntry)) return {};
  const Object object(entries.at(kEntry));
  if (object.number("version") > kRecordsVersion) {
    throw Error(Error::kPermanent, "the target's state was written by a later wal2json",
                "Use the release that wrote it, or a later one.");
  }
  return {static_cast<Schema>(object.number("restored")),
          object.numbers<std::set<Oid>>("replaceable")};
}

std::string Notes::json() const {
  return fmt::format(R"({{"version":{},"restored":{},"replaceable":[{}]}})", kRecordsVersion,
                     static_cast<int>(restored), fmt::join(replaceable, ","));
}

std::set<std::string> brought_in(const Entries& entries) {
  std::set<std::string> keys;
  if (!entries.contains(kBroughtEntry)) return keys;
  for (const std::string_view key : json::elements(entries.at(kBroughtEntry)))
    keys.insert(json::to_string(key));
  return keys;
}

std::string brought_as_json(const std::set<std::string>& keys) {
  std::string list;
  for (const std::string& key : keys) add_item(list, json::quote(key));
  return '[' + list + ']';
}

Entries checkpoint_among(Entries entries) {
  std::erase_if(entries, [](const auto& entry) { return entry.first.starts_with(Notes::kEntry); });
  return entries;
}

}  // namespace wal2json::command::postgres
