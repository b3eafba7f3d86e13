#include "wal2json/options/quantities.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <span>
#include <string>

#include "wal2json/text.h"

namespace wal2json {
namespace {

struct Unit {
  double factor;
  std::array<std::string_view, 5> names;
};

constexpr auto kSizeUnits = std::to_array<Unit>({
    {1, {"B", "byte", "bytes"}},
    {0x1p10, {"k", "kB", "KiB", "Ki"}},
    {0x1p20, {"M", "MB", "MiB", "Mi"}},
    {0x1p30, {"G", "GB", "GiB", "Gi"}},
    {0x1p40, {"T", "TB", "TiB", "Ti"}},
});

constexpr auto kTimeUnits = std::to_array<Unit>({
    {1e3, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec", "msecs", "millisecond", "milliseconds"}},
    {60e3, {"m", "min", "mins", "minute", "minutes"}},
    {3600e3, {"h", "hr", "hrs", "hour", "hours"}},
    {86400e3, {"d", "day", "days"}},
});

// A number with no unit has the first of `units`. An amount that would be rounded to 0 is refused,
// since 0 often means "off".
std::optional<uint64_t> parse_quantity(std::string_view typed, std::span<const Unit> units,
                                       double largest) {
  const std::string text(trim(typed));
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (end == text.c_str()) return std::nullopt;
  const std::string_view name = trim(std::string_view(text).substr(end - text.c_str()));
  const auto unit = std::ranges::find_if(units, [&](const Unit& each) {
    return name.empty() || std::ranges::any_of(each.names, [&](std::string_view known) {
             return equal_ignoring_case(name, known);
           });
  });
  if (unit == units.end()) return std::nullopt;
  const double amount = number * unit->factor;
  const bool is_in_range = amount == 0 || (amount >= 1 && amount <= largest);
  return is_in_range ? std::optional<uint64_t>(std::llround(amount)) : std::nullopt;
}

}  // namespace

std::optional<uint64_t> parse_bytes(std::string_view text) {
  return parse_quantity(text, kSizeUnits, 0x1p50);
}

// The limit, about 30 years, leaves room to count the same time in nanoseconds.
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  const std::optional<uint64_t> count = parse_quantity(text, kTimeUnits, 1e12);
  return count ? std::optional(std::chrono::milliseconds(*count)) : std::nullopt;
}

}  // namespace wal2json
