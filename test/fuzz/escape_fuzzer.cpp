// The string escaper, and the nesting of json values, against an independent parser.

#include <nlohmann/json.hpp>

#include "fuzz.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/json_text.h"

namespace wal2json::fuzz {
namespace {

using nlohmann::json;

// Reads each byte as a character of its own, so that the parser accepts any bytes.
std::string latin1_to_utf8(std::string_view text) {
  std::string result;
  for (const unsigned char byte : text) {
    if (byte >= 0x80) result += static_cast<char>(0xc0 | byte >> 6);
    result += static_cast<char>(byte >= 0x80 ? 0x80 | (byte & 0x3f) : byte);
  }
  return result;
}

void check_string(std::string_view text) {
  TightBuffer out;
  put_string(out, text);
  REQUIRE(json::parse(latin1_to_utf8(out.view())) == latin1_to_utf8(text));

  std::string scalar(text.size() * kMaxEscapeLength + kOverrun, '\0');
  scalar.resize(escape_scalar(scalar.data(), text) - scalar.data());
  REQUIRE(out.view() == '"' + scalar + '"');
}

void check_nested_json(std::string_view text) {
  TightBuffer out;
  const bool exact = put_nested_json(out, text);
  REQUIRE(out.view().find_first_of("\r\n") == std::string_view::npos);
  if (exact) REQUIRE(out.view() == text);
  if (out.view() == "null") {
    REQUIRE(!exact);
  } else if (json::accept(text)) {
    REQUIRE(json::parse(out.view()) == json::parse(text));
  }
}

}  // namespace

void check(std::string_view input) {
  check_string(input);
  check_nested_json(up_to_nul(input));

  // Short inputs are the quickest to explore, so some are moved to where a piece ends.
  if (!input.starts_with('[')) return;
  const std::string padded =
      '[' + std::string(Buffer::kPiece - std::min(input.size() / 2, Buffer::kPiece), ' ') +
      std::string(input.substr(1));
  check_string(padded);
  check_nested_json(up_to_nul(padded));
}

}  // namespace wal2json::fuzz
