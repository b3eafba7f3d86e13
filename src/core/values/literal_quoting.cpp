#include "wal2json/values/literal_quoting.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

#include "wal2json/text.h"

namespace wal2json {
namespace {

bool needs_escape(char byte) {
  return byte == '"' || byte == '\\';
}

// Puts double quotes around the text from `start` on. `escape_of` gives the character that goes
// before a quote or a backslash in it.
template <typename EscapeOf>
void quote(Buffer& out, size_t start, EscapeOf escape_of) {
  const size_t length = out.size() - start;
  const auto escapes = std::ranges::count_if(out.view().substr(start), needs_escape);
  const size_t added = 2 + static_cast<size_t>(escapes);
  const char* from = out.reserve(added);
  char* to = out.data() + out.size() + added;
  out.advance_to(to);
  *--to = '"';
  for (size_t left = length; left > 0; --left) {
    const char byte = *--from;
    *--to = byte;
    if (needs_escape(byte)) *--to = escape_of(byte);
  }
  *--to = '"';
}

constexpr std::array<bool, 256> kSpecialInArray = [] {
  std::array<bool, 256> special{};
  for (const std::string_view bytes : {kSpaces, std::string_view(R"({},"\)")}) {
    for (const char byte : bytes) special[static_cast<unsigned char>(byte)] = true;
  }
  return special;
}();

bool is_special_in_array(char byte) {
  return kSpecialInArray[static_cast<unsigned char>(byte)];
}

// In a composite value the server lets the database's locale say what white space is. In an array
// it does not.
bool is_special_in_record(char byte) {
  return needs_escape(byte) || byte == '(' || byte == ')' || byte == ',' ||
         std::isspace(static_cast<unsigned char>(byte)) != 0;
}

bool is_special_in_range(char byte) {
  return byte == '[' || byte == ']' || is_special_in_record(byte);
}

}  // namespace

void quote_array_element(Buffer& out, size_t start) {
  const std::string_view element(out.data() + start, out.size() - start);
  if (element.empty() || std::ranges::any_of(element, is_special_in_array) ||
      equal_ignoring_case(element, "null")) {
    quote(out, start, [](char) { return '\\'; });
  }
}

void quote_record_field(Buffer& out, size_t start) {
  const std::string_view field = out.view().substr(start);
  if (field.empty() || std::ranges::any_of(field, is_special_in_record)) {
    quote(out, start, [](char byte) { return byte; });
  }
}

void quote_range_bound(Buffer& out, size_t start) {
  const std::string_view bound = out.view().substr(start);
  if (bound.empty() || std::ranges::any_of(bound, is_special_in_range)) {
    quote(out, start, [](char byte) { return byte; });
  }
}

}  // namespace wal2json
