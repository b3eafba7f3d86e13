#pragma once

// Parsing options with no server. The regress suites cover the server's own readers of values.

#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "wal2json/options/options.h"

namespace wal2json::test {

template <typename T>
std::optional<T> look_up(const std::map<std::string, T>& known, const char* text) {
  const auto found = known.find(text);
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

inline int utf8_length(const char* text) {
  return std::max(1, std::countl_one(static_cast<unsigned char>(*text)));
}

// It knows only exact spellings, so a test also shows what the core passed on.
inline constexpr ServerSyntax kFakeSyntax{
    .boolean =
        [](const char* text) {
          return look_up<bool>({{"on", true}, {"off", false}}, text);
        },
    .integer =
        [](const char* text) {
          return look_up<int>({{"0", 0}, {"1", 1}, {"2", 2}, {"3", 3}, {"4", 4}}, text);
        },
    .character_length = utf8_length};

inline Options parse(const std::vector<Argument>& arguments, std::string_view setting = "") {
  return parse_options(arguments, setting, kFakeSyntax);
}

// The error that parsing must raise.
inline OptionError refusal(const std::vector<Argument>& arguments, std::string_view setting = "") {
  try {
    parse(arguments, setting);
  } catch (const OptionError& error) {
    return error;
  }
  throw std::logic_error("expected the options to be refused, and they were accepted");
}

}  // namespace wal2json::test
