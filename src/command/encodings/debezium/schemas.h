#pragma once

// Kafka Connect's schemas, as its JSON converter writes them.

#include <string>
#include <string_view>

#include "command/base/json.h"

namespace wal2json::command::debezium {

// The members of a schema that come before "optional", and those that come after it.
struct Schema {
  std::string head;
  std::string tail;

  static Schema of(std::string_view type) { return {fmt::format(R"("type":"{}")", type)}; }

  static Schema of_struct(std::string_view fields) {
    return {fmt::format(R"("type":"struct","fields":[{}])", fields)};
  }

  static Schema of_array(const Schema& element) {
    return {fmt::format(R"("type":"array","items":{})", element.text(true))};
  }

  Schema with(std::string_view member, std::string_view value) const {
    return {head, fmt::format(R"({},"{}":{})", tail, member, value)};
  }

  Schema named(std::string_view name) const { return with("name", json::quote(name)); }

  Schema named(std::string_view name, int version) const {
    return named(name).with("version", fmt::to_string(version));
  }

  std::string text(bool is_optional) const {
    return fmt::format(R"({{{},"optional":{}{}}})", head, is_optional ? "true" : "false", tail);
  }

  std::string required(std::string_view field) const { return as_field(field).text(false); }
  std::string optional(std::string_view field) const { return as_field(field).text(true); }
  Schema as_field(std::string_view field) const { return with("field", json::quote(field)); }

  // What comes before a payload, which a brace must follow.
  std::string opening() const { return fmt::format(R"({{"schema":{},"payload":)", text(false)); }
};

inline Schema struct_of(std::initializer_list<std::string> fields) {
  std::string list;
  for (const std::string& field : fields) add_item(list, field);
  return Schema::of_struct(list);
}

}  // namespace wal2json::command::debezium
