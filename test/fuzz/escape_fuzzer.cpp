// The string escaper, and the nesting of json values, against an independent parser.

#include <nlohmann/json.hpp>

#include "fuzz.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/json_text.h"

namespace wal2json::fuzz {
namespace {

using nlohmann::json;

// The library puts one U+FFFD for a run of bytes where we put one for each, so they are left out.
std::string without_replacements(std::string text) {
  constexpr std::string_view kReplacement = "\ufffd";
  for (size_t at = 0; (at = text.find(kReplacement, at)) != std::string::npos;) {
    text.erase(at, kReplacement.size());
  }
  return text;
}

void check_string(std::string_view text) {
  TightBuffer out;
  put_string(out, text);
  const json mended =
      json::parse(json(up_to_nul(text)).dump(-1, ' ', false, json::error_handler_t::replace));
  REQUIRE(without_replacements(json::parse(out.view())) == without_replacements(mended));
  if (mended != text) return;

  std::string scalar(text.size() * kMaxEscapeLength + kOverrun, '\0');
  scalar.resize(escape_scalar(scalar.data(), text).end - scalar.data());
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

  // Short inputs are the quickest to explore, so some are moved to where a chunk ends.
  if (!input.starts_with('[')) return;
  const std::string padded =
      '[' + std::string(Buffer::kPiece - std::min(input.size() / 2, Buffer::kPiece), ' ') +
      std::string(input.substr(1));
  check_string(padded);
  check_nested_json(up_to_nul(padded));
}

}  // namespace wal2json::fuzz
