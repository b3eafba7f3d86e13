#include "wal2json/values/array_literal.h"

#include <array>
#include <cstdint>
#include <string_view>

#include "wal2json/text.h"

namespace wal2json {
namespace {

enum Need : uint8_t { kQuotes = 1, kBackslash = 2 };

constexpr std::array<uint8_t, 256> kNeeds = [] {
  std::array<uint8_t, 256> needs{};
  for (const char byte : kSpaces) needs[static_cast<unsigned char>(byte)] = kQuotes;
  needs['{'] = needs['}'] = needs[','] = kQuotes;
  needs['"'] = needs['\\'] = kQuotes | kBackslash;
  return needs;
}();

uint8_t need_of(char byte) {
  return kNeeds[static_cast<unsigned char>(byte)];
}

}  // namespace

void quote_array_element(Buffer& out, size_t start) {
  const std::string_view element = out.view().substr(start);
  bool quoted = element.empty() || equal_ignoring_case(element, "null");
  size_t added = 2;
  for (const char byte : element) {
    quoted |= need_of(byte) != 0;
    added += need_of(byte) / kBackslash;
  }
  if (!quoted) return;

  const char* from = out.reserve(added);
  char* to = out.data() + out.size() + added;
  out.advance_to(to);
  *--to = '"';
  for (size_t left = element.size(); left > 0; --left) {
    const char byte = *--from;
    *--to = byte;
    if ((need_of(byte) & kBackslash) != 0) *--to = '\\';
  }
  *--to = '"';
}

}  // namespace wal2json
