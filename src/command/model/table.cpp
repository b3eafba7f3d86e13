#include "command/model/table.h"

#include <array>

#include "command/base/error.h"
#include "command/base/json.h"

namespace wal2json::command {
namespace {

struct KindOfType {
  std::string_view name;
  DataType::Kind kind;
  std::string_view part;  // the member of `typeinfo` that has the type it is made from
};

constexpr auto kKindsOfType = std::to_array<KindOfType>({
    {R"("enum")", DataType::Kind::kEnum},
    {R"("domain")", DataType::Kind::kDomain, "base"},
    {R"("array")", DataType::Kind::kArray, "element"},
    {R"("range")", DataType::Kind::kRange, "subtype"},
    {R"("multirange")", DataType::Kind::kMultirange, "subtype"},
    {R"("composite")", DataType::Kind::kComposite},
});

constexpr Oid kBoxType = 603;  // the one built-in type whose arrays are not divided by commas

// The plugin describes a type to a depth of 25.
constexpr int kDeepestType = 64;

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
DataType parse_type(std::string_view described, int depth = 0) {
  if (depth > kDeepestType) throw Error(Error::kPermanent, "a type is nested too deeply");
  DataType type{.oid = static_cast<Oid>(json::to_number(json::find(described, "typeoid"))),
                .name = json::to_string(json::find(described, "type"))};
  if (type.oid == kBoxType) type.delimiter = ';';
  const std::string_view info = json::find(described, "typeinfo");
  const auto* found = std::ranges::find(kKindsOfType, json::find(info, "kind"), &KindOfType::name);
  if (found == kKindsOfType.end()) return type;
  type.kind = found->kind;
  if (!found->part.empty())
    type.parts.push_back(parse_type(json::find(info, found->part), depth + 1));
  if (type.kind == DataType::Kind::kDomain) type.delimiter = type.parts.front().delimiter;
  for (const std::string_view label : json::elements(json::find(info, "labels"))) {
    type.labels.push_back(json::to_string(label));
  }
  for (const std::string_view field : json::elements(json::find(info, "fields"))) {
    type.labels.push_back(json::to_string(json::find(field, "name")));
    type.parts.push_back(parse_type(field, depth + 1));
  }
  return type;
}

Column::Generated parse_generated(std::string_view value) {
  using enum Column::Generated;
  if (value == "null") return kNo;
  if (value == R"("identity always")") return kIdentityAlways;
  return value == R"("identity by default")" ? kIdentityByDefault : kStored;
}

Column parse_column(std::string_view described) {
  Column column{.type = parse_type(described)};
  json::Members members(described);
  for (json::Member member; members.next(member);) {
    const auto& [name, value, text] = member;
    if (name == "name") {
      column.name = json::to_string(value);
      column.json_name = value.substr(1, value.size() - 2);
    }
    if (name == "position") column.position = json::to_number(value);
    if (name == "optional") column.is_optional = value == "true";
    if (name == "generated") column.generated = parse_generated(value);
    if (name == "default" && value != "null") column.default_expression = json::to_string(value);
    if (name == "missing_text" || (name == "missing" && value != "null")) {
      column.has_missing_value = true;
      column.missing_value = value;
      column.is_missing_value_text = name == "missing_text";
    }
    if (name == "scale") column.money_scale = static_cast<int>(json::to_number(value));
  }
  return column;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
bool may_be_json(const DataType& type) {
  constexpr Oid kJson = 114;
  constexpr Oid kJsonb = 3802;
  if (type.kind == DataType::Kind::kDomain) return may_be_json(type.parts.front());
  return type.oid == kJson || type.oid == kJsonb;
}

// An enum's new label changes no value.
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
bool have_same_values(const DataType& one, const DataType& other) {
  return one.oid == other.oid && one.parts.size() == other.parts.size() &&
         std::ranges::equal(one.parts, other.parts, have_same_values);
}

// A key that has a withheld column identifies nothing.
std::vector<size_t> parse_key(std::string_view names, const std::vector<Column>& columns) {
  std::vector<size_t> key;
  for (const std::string_view name : json::elements(names)) {
    const auto column = std::ranges::find(columns, json::to_string(name), &Column::name);
    if (column == columns.end()) return {};
    key.push_back(column - columns.begin());
  }
  return key;
}

}  // namespace

TableSchema TableSchema::parse(std::string_view record) {
  TableSchema schema{.oid = static_cast<Oid>(json::to_number(json::find(record, "oid")))};
  for (const std::string_view column : json::elements(json::find(record, "columns"))) {
    schema.has_json |= may_be_json(schema.columns.emplace_back(parse_column(column)).type);
  }
  const bool is_full = json::find(record, "identity") == R"("full")";
  std::string_view key = json::find(record, "row_key");
  if (key.empty()) key = json::find(record, is_full ? "pk" : "key");
  schema.key = parse_key(key, schema.columns);
  schema.primary_key = parse_key(json::find(record, "pk"), schema.columns);
  schema.is_partial = json::find(record, "partial") == "true";
  schema.key_is_deferrable = json::find(record, "deferrable") == "true";
  schema.record =
      fmt::format(R"({{"action":"R","schema":{})", json::Members(record).skip_to("schema"));
  return schema;
}

size_t TableSchema::index_of(std::string_view json_name, size_t guess) const {
  if (guess < columns.size() && columns[guess].json_name == json_name) return guess;
  const auto found = std::ranges::find(columns, json_name, &Column::json_name);
  if (found != columns.end()) return found - columns.begin();
  throw Error(Error::kPermanent,
              fmt::format("column {} has not been described", in_quotes(json_name)));
}

const Column* TableSchema::at_position(uint64_t position) const {
  const auto found = std::ranges::find(columns, position, &Column::position);
  return found != columns.end() ? &*found : nullptr;
}

bool TableSchema::has_same_values_as(const TableSchema& other) const {
  return std::ranges::equal(columns, other.columns, [](const Column& ours, const Column& theirs) {
    return ours.position == theirs.position && have_same_values(ours.type, theirs.type);
  });
}

TableName TableName::from_sql(std::string_view name) {
  TableName parts;
  bool is_quoted = false;
  for (size_t place = 0; place < name.size(); ++place) {
    if (name[place] == '"') {
      is_quoted = !is_quoted;
      if (is_quoted && place > 0 && name[place - 1] == '"') parts.table += '"';
    } else if (name[place] == '.' && !is_quoted) {
      parts.schema = std::exchange(parts.table, "");
    } else {
      parts.table += name[place];
    }
  }
  return parts;
}

TableName TableName::parse(std::string_view object) {
  TableName name;
  json::Members members(object);
  for (json::Member member; name.table.empty() && members.next(member);) {
    if (member.name == "schema") name.schema = json::to_string(member.value);
    if (member.name == "table") name.table = json::to_string(member.value);
  }
  return name;
}

std::string TableName::json() const {
  return fmt::format(R"("schema":{},"table":{})", json::quote(schema), json::quote(table));
}

std::string TableName::label() const {
  return fmt::format("{}.{}", in_quotes(schema), in_quotes(table));
}

Table Table::named(std::string_view json_name) {
  return {TableName::parse(fmt::format("{{{}}}", json_name)), std::string(json_name)};
}

}  // namespace wal2json::command
