#include "command/model/value_text.h"

#include "command/base/json.h"

namespace wal2json::command {
namespace {

constexpr Oid kBooleanType = 16;
constexpr Oid kJsonType = 114;
constexpr Oid kTimestampType = 1114;
constexpr Oid kTimestamptzType = 1184;
constexpr Oid kJsonbType = 3802;

// 2026-01-01T09:30:00+00:00 becomes 2026-01-01 09:30:00+00.
void append_timestamp(std::string_view value, std::string& text) {
  const size_t start = text.size();
  json::append_string(value, text);
  if (const size_t mark = text.find('T', start); mark != std::string::npos) text[mark] = ' ';
  if (const size_t zone = text.find('+', start); zone != std::string::npos) text.erase(zone + 3, 3);
}

// An array puts a backslash before each quote and backslash, and a composite doubles them.
void append_quoted(std::string_view item, bool is_in_array, std::string& text) {
  text += '"';
  for (const char byte : item) {
    if (byte == '"' || byte == '\\') text += is_in_array ? '\\' : byte;
    text += byte;
  }
  text += '"';
}

bool needs_quotes(std::string_view item, std::string_view marks) {
  return item.empty() || std::ranges::any_of(item, [&](char byte) {
           return is_space(byte) || byte == '"' || byte == '\\' || marks.find(byte) != marks.npos;
         });
}

// NOLINTBEGIN(misc-no-recursion): as deep as the type, or as an array's six dimensions
void append_value(std::string_view value, const DataType& type, std::string& text);

void append_array(std::string_view array, const DataType& element, std::string& text) {
  const size_t start = (text += '{').size();
  std::string item;
  for (const std::string_view value : json::elements(array)) {
    if (text.size() > start) text += element.delimiter;
    if (value == "null") {
      text += "NULL";
    } else if (value.starts_with('[')) {
      append_array(value, element, text);
    } else {
      item.clear();
      append_value(value, element, item);
      append_element(item, element.delimiter, text);
    }
  }
  text += '}';
}

void append_composite(std::string_view object, const DataType& type, std::string& text) {
  json::Members members(object);
  json::Member member;
  std::string item;
  text += '(';
  for (size_t index = 0; index < type.parts.size(); ++index) {
    if (index > 0) text += ',';
    if (!members.next(member) || member.value == "null") continue;
    item.clear();
    append_value(member.value, type.parts[index], item);
    append_field(item, text);
  }
  text += ')';
}

void append_value(std::string_view value, const DataType& type, std::string& text) {
  const DataType& base = without_domains(type);
  if (base.oid == kJsonType || base.oid == kJsonbType) {
    text += value;
  } else if (base.oid == kTimestampType || base.oid == kTimestamptzType) {
    append_timestamp(value, text);
  } else if (value.starts_with('"')) {
    json::append_string(value, text);
  } else if (base.kind == DataType::Kind::kArray) {
    append_array(value, base.parts.front(), text);
  } else if (base.kind == DataType::Kind::kComposite) {
    append_composite(value, base, text);
  } else {
    text += base.oid == kBooleanType ? value.substr(0, 1) : value;
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace

void append_element(std::string_view item, char delimiter, std::string& text) {
  const bool is_plain =
      !needs_quotes(item, std::string{'{', '}', delimiter}) && !equal_ignoring_case(item, "null");
  is_plain ? void(text += item) : append_quoted(item, true, text);
}

void append_field(std::string_view item, std::string& text) {
  needs_quotes(item, "(),") ? append_quoted(item, false, text) : void(text += item);
}

void append_text(const Cell& cell, const DataType& type, std::string& text) {
  cell.is_exact_text ? json::append_string(cell.json, text) : append_value(cell.json, type, text);
}

}  // namespace wal2json::command
