#include "wal2json/values/numeric.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "wal2json/bytes.h"
#include "wal2json/values/integer.h"

namespace wal2json {
namespace {

// The top two bits of the first word.
enum class Form : uint8_t { kLongPositive, kLongNegative, kShort, kSpecial };

constexpr uint16_t kPositiveInfinity = 0xd000;
constexpr uint16_t kNegativeInfinity = 0xf000;
constexpr int kDigitsPerGroup = 4;

// A finite value: groups of four decimal digits, the first of which counts 10000^weight.
struct Decimal {
  bool negative;
  int weight;
  int scale;
  std::string_view groups;

  // Zeros at either end are not stored. A negative index wraps round to a huge offset.
  uint32_t group(int index) const {
    const auto offset = static_cast<size_t>(index) * sizeof(uint16_t);
    return offset < groups.size() ? load<uint16_t>(groups.data() + offset) : 0;
  }
};

Decimal unpack(Form form, uint16_t header, std::string_view stored) {
  if (form == Form::kShort) {
    return {.negative = (header & 0x2000) != 0,
            .weight = (header & 0x3f) - (header & 0x40),
            .scale = (header >> 7) & 0x3f,
            .groups = {stored.begin() + 2, stored.end()}};
  }
  return {.negative = form == Form::kLongNegative,
          .weight = load<int16_t>(stored.data() + 2),
          .scale = header & 0x3fff,
          .groups = {stored.begin() + 4, stored.end()}};
}

char* write_whole_part(char* out, const Decimal& value) {
  out = write_small_integer(out, value.weight < 0 ? 0 : value.group(0));
  for (int index = 1; index <= value.weight; ++index) {
    out = write_four_digits(out, value.group(index));
  }
  return out;
}

// The last group may run up to three digits past the end that is returned.
char* write_fraction(char* out, const Decimal& value) {
  *out++ = '.';
  char* const end = out + value.scale;
  for (int index = value.weight + 1; out < end; ++index) {
    out = write_four_digits(out, value.group(index));
  }
  return end;
}

std::string_view special_name(uint16_t header) {
  if (header == kPositiveInfinity) return "Infinity";
  return header == kNegativeInfinity ? "-Infinity" : "NaN";
}

}  // namespace

[[gnu::flatten]] void put_numeric(Buffer& out, std::string_view stored) {
  const auto header = load<uint16_t>(stored.data());
  const auto form = static_cast<Form>(header >> 14);
  if (form == Form::kSpecial) [[unlikely]] {
    out.put(special_name(header));
    return;
  }
  const Decimal value = unpack(form, header, stored);
  const int longest = (std::max(value.weight, 0) + 1) * kDigitsPerGroup + value.scale + 2;
  char* end = out.reserve(static_cast<size_t>(longest));
  if (value.negative) *end++ = '-';
  end = write_whole_part(end, value);
  out.advance_to(value.scale > 0 ? write_fraction(end, value) : end);
}

// Decimals of up to 15 digits are all different as doubles, so one that reads back as `value` is
// its shortest form. The server uses no exponent between 0.0001 and 1e15.
bool put_short_decimal(Buffer& out, double value) {
  constexpr uint32_t kScale = 10'000;
  const double magnitude = std::fabs(value);
  if (!(magnitude < 1e11)) return false;
  const auto scaled = static_cast<int64_t>(magnitude * kScale + 0.5);  // NOLINT: checked below
  if (static_cast<double>(scaled) / kScale != magnitude) return false;

  char* end = out.reserve(kMaxIntegerLength);
  if (std::signbit(value)) *end++ = '-';
  end = write_integer(end, scaled / kScale);
  if (const auto fraction = static_cast<uint32_t>(scaled % kScale); fraction != 0) {
    *end++ = '.';
    end = write_four_digits(end, fraction);
    while (end[-1] == '0') --end;
  }
  out.advance_to(end);
  return true;
}

void put_money(Buffer& out, int64_t cents) {
  const uint64_t amount = cents < 0 ? -static_cast<uint64_t>(cents) : static_cast<uint64_t>(cents);
  out.put(cents < 0 ? "-$" : "$");
  std::array<char, kMaxIntegerLength + 1> digits;
  const char* end = write_integer(digits.data(), amount / 100);
  for (const char* digit = digits.data(); digit < end; ++digit) {
    if (digit > digits.data() && (end - digit) % 3 == 0) out.put(',');
    out.put(*digit);
  }
  out.put('.');
  out.advance_to(write_two_digits(out.reserve(2), static_cast<uint32_t>(amount % 100)));
}

void put_amount(Buffer& out, int64_t units, int scale) {
  std::array<char, kMaxIntegerLength + 1> room;
  std::string_view digits(room.data(), write_integer(room.data(), units));
  if (units < 0) {
    out.put('-');
    digits.remove_prefix(1);
  }
  const auto decimals = static_cast<size_t>(scale);
  const size_t whole = digits.size() - std::min(digits.size(), decimals);
  out.put(whole > 0 ? digits.substr(0, whole) : "0");
  if (decimals > 0) out.put('.');
  for (size_t written = digits.size(); written < decimals; ++written) out.put('0');
  out.put(digits.substr(whole));
}

}  // namespace wal2json
