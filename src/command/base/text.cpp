#include "command/base/text.h"

#include <array>
#include <charconv>
#include <random>

#include "wal2json/json/utf8.h"

namespace wal2json::command {

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void add_item(std::string& list, std::string_view item, std::string_view separator) {
  if (!list.empty()) list += separator;
  list += item;
}

std::string in_quotes(std::string_view text, char mark) {
  std::string result(1, mark);
  for (const char byte : text) result.append(byte == mark ? 2 : 1, byte);
  return result += mark;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& byte : result) byte = to_lower(byte);
  return result;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; });
}

bool is_utf8(std::string_view text) {
  return valid_utf8_length(text) == text.size();
}

std::string mended(std::string_view bytes) {
  std::string text;
  for (size_t valid = 0; (valid = valid_utf8_length(bytes)) < bytes.size();) {
    text.append(bytes.substr(0, valid)).append("\uFFFD");
    bytes.remove_prefix(valid + 1);
  }
  return text.append(bytes);
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  for (const char byte : bytes) digits += {kDigits[(byte >> 4) & 15], kDigits[byte & 15]};
  return digits;
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (size_t place = 0; place < digits.size(); place += 2) {
    bytes += static_cast<char>(parse_number(digits.substr(place, 2), 16).value_or(0));
  }
  return bytes;
}

std::string new_uuid() {
  static thread_local std::random_device random;
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:04x}{:08x}", random(), random() & 0xffff,
                     random() & 0xfff, (random() & 0x3fff) | 0x8000, random() & 0xffff, random());
}

std::optional<uint64_t> parse_number(std::string_view text, int base) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

std::optional<Lsn> parse_lsn(std::string_view text) {
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto high = parse_number(text.substr(0, slash), 16);
  const auto low = parse_number(text.substr(slash + 1), 16);
  if (!high || !low || *high > UINT32_MAX || *low > UINT32_MAX) return std::nullopt;
  return *high << 32 | *low;
}

std::string lsn_text(Lsn lsn) {
  return fmt::format("{:X}/{:X}", lsn >> 32, static_cast<uint32_t>(lsn));
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  constexpr std::array kUnits{"kB", "MB", "GB", "TB"};
  size_t unit = 0;
  uint64_t tenths = bytes * 10 / 1024;
  for (; tenths >= 10240 && unit + 1 < kUnits.size(); ++unit) tenths /= 1024;
  return fmt::format("{}.{} {}", tenths / 10, tenths % 10, kUnits[unit]);
}

// This is FNV-1a.
uint64_t digest(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace wal2json::command
