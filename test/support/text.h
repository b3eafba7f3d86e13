#pragma once

// Helps the core's tests to write their inputs.

#include <string>
#include <string_view>
#include <vector>

namespace wal2json::test {

inline std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ") {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

// The text with a backslash before each of the special characters.
inline std::string backslashed(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

}  // namespace wal2json::test
