#pragma once

// What Debezium makes of each of PostgreSQL's types.

#include <optional>
#include <string>
#include <string_view>

#include "command/encodings/debezium/schemas.h"
#include "command/encodings/debezium/values.h"
#include "command/model/table.h"

namespace wal2json::command::debezium {

enum class Style : uint8_t { kWithSchemas, kPlain };

// Stands for a value that the server did not send.
inline constexpr std::string_view kUnavailable = "__debezium_unavailable_value";

// Of an array, all but `is_array` is about its elements.
struct Type {
  Schema schema = Schema::of("string");
  Converter* convert = put_text;
  int modifier = 0;
  std::string zero = R"("")";  // made up for a NOT NULL column of a deleted row

  // The default that a function stands for. If it is empty, the type never shows a default.
  std::string computed_default;

  std::string unavailable;  // for a structure that can be large: kUnavailable as one

  bool is_array = false;
  char delimiter = ',';
};

Type type_of(const Column& column, Style style);

enum class Family : uint8_t { kInteger, kDecimal, kText, kOther };
Family family_of(Oid type);

// A column's default, as JSON. It is empty if Debezium shows none.
std::string default_of(const Type& type, const Column& column);

// kUnavailable as a value of some type.
struct Placeholder {
  std::string json;
  bool is_debeziums = false;  // it has one for this type, and so its consumers know this
};

Placeholder placeholder_of(const Type& type);

// Debezium's for bytes, as JSON.
std::string unavailable_bytes();

// Whether it is one of Debezium's.
bool is_placeholder(std::string_view value);

}  // namespace wal2json::command::debezium
