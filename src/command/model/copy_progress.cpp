#include "command/model/copy_progress.h"

#include <algorithm>
#include <charconv>

namespace wal2json::command {
namespace {

std::optional<std::string> order_of_integer(std::string_view text, bool negates = false) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  const auto bits = static_cast<uint64_t>(number);
  return fmt::format("{:016x}", (negates ? -bits : bits) ^ uint64_t{1} << 63);
}

// A date or a time in UTC, as JSON or the server's ISO style has it: 2026-01-01 09:30:00.25+00 BC.
// After the year, each field but the last has a fixed width.
std::optional<std::string> order_of_time(std::string_view text) {
  constexpr size_t kDigitsAfterYear = 16;
  if (text == "-infinity") return "-";
  if (text == "infinity") return "~";
  const size_t year_end = std::min(text.find('-'), text.size());
  std::optional<std::string> order =
      order_of_integer(text.substr(0, year_end), text.ends_with(" BC"));
  if (!order) return std::nullopt;
  std::string digits(text.substr(year_end, text.find('+') - year_end));
  std::erase_if(digits, [](char byte) { return !is_digit(byte); });
  digits.resize(kDigitsAfterYear, '0');
  return *order + digits;
}

}  // namespace

// No text has a NUL, so one after each value makes a shorter value come first.
std::optional<Key> KeyColumns::key_from(std::vector<std::string> values) const {
  if (values.size() != columns.size()) return std::nullopt;
  std::string order;
  for (size_t place = 0; place < values.size(); ++place) {
    const std::string& kind = columns[place].order;
    const std::optional<std::string> part = kind == "integer" ? order_of_integer(values[place])
                                            : kind == "time"  ? order_of_time(values[place])
                                                              : values[place];
    if (!part) return std::nullopt;
    order.append(*part).push_back('\0');
  }
  return Key{std::move(values), std::move(order)};
}

bool KeyRange::contains(const Key& key) const {
  if (is_one_row) return key == through;
  return (!after || key > *after) && (!through || key <= *through);
}

std::optional<KeyRange> UnreadRows::range_with(const Key& key) const {
  if (rows.contains(key)) return KeyRange::of_one_row(key);
  const auto found =
      std::ranges::find_if(ranges, [&](const KeyRange& range) { return range.contains(key); });
  return found != ranges.end() ? std::optional(*found) : std::nullopt;
}

void UnreadRows::note_piece(const KeyRange& range, const std::optional<Key>& last) {
  if (range.is_one_row) {
    rows.erase(range.through.value());
  } else if (last && last != range.through) {
    std::ranges::replace(ranges, range, KeyRange{last, range.through});
  } else {
    std::erase(ranges, range);
  }
}

void UnreadRows::split(const std::vector<Key>& keys) {
  for (const Key& key : keys) {
    const auto found = std::ranges::find_if(
        ranges, [&](const KeyRange& range) { return range.contains(key) && key != range.through; });
    if (found == ranges.end()) continue;
    const KeyRange lower{std::exchange(found->after, key), key};
    ranges.insert(found, lower);
  }
}

}  // namespace wal2json::command
