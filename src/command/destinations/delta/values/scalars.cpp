#include "command/destinations/delta/values/scalars.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

namespace wal2json::command::delta {
namespace {

using std::chrono::microseconds;
using std::chrono::sys_days;
using std::chrono::year;

constexpr int64_t kFirstDay = sys_days(year(1) / 1 / 1).time_since_epoch().count();
constexpr int64_t kLastDay = sys_days(year(9999) / 12 / 31).time_since_epoch().count();
constexpr int64_t kMicrosInDay = microseconds(std::chrono::days(1)).count();
constexpr size_t kDigitsOfMicros = 6;

// Whether the text starts like the pattern, in which a 0 stands for any digit.
bool starts_like(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text.substr(0, pattern.size()), pattern, [](char byte, char wanted) {
    return wanted == '0' ? is_digit(byte) : byte == wanted;
  });
}

int number_at(std::string_view text, size_t start, size_t size) {
  int number = 0;
  for (const char digit : text.substr(start, size)) number = 10 * number + (digit - '0');
  return number;
}

// Takes what follows a timestamp's date.
std::optional<int64_t> time_of_day(std::string_view text, std::string_view zone) {
  constexpr std::string_view kClock = " 00:00:00";
  if (!starts_like(text, kClock) || !text.ends_with(zone)) return std::nullopt;
  const int64_t seconds =
      number_at(text, 1, 2) * 3600 + number_at(text, 4, 2) * 60 + number_at(text, 7, 2);
  const std::string_view fraction = text.substr(0, text.size() - zone.size()).substr(kClock.size());
  if (fraction.empty()) return seconds * 1'000'000;
  std::optional<uint64_t> micros = parse_number(fraction.substr(1));
  if (fraction[0] != '.' || !micros || fraction.size() > kDigitsOfMicros + 1) return std::nullopt;
  for (size_t size = fraction.size(); size <= kDigitsOfMicros; ++size) *micros *= 10;
  return seconds * 1'000'000 + *micros;
}

Nearest<int64_t> moment_from(std::string_view text, Type::Kind kind) {
  constexpr std::string_view kDay = "0000-00-00";
  const int64_t unit = kind == Type::Kind::kDate ? 1 : kMicrosInDay;
  if (text == "-infinity" || text.ends_with(" BC")) return {kFirstDay * unit};
  if (text == "infinity" || starts_like(text, "00000")) return {(kLastDay + 1) * unit - 1};
  if (!starts_like(text, kDay)) return {};
  const sys_days date = year(number_at(text, 0, 4)) / number_at(text, 5, 2) / number_at(text, 8, 2);
  const int64_t day = date.time_since_epoch().count();
  if (kind == Type::Kind::kDate) return {day, text.size() == kDay.size()};
  const auto time =
      time_of_day(text.substr(kDay.size()), kind == Type::Kind::kTimestamp ? "+00" : "");
  return time ? Nearest<int64_t>{day * unit + *time, true} : Nearest<int64_t>();
}

void append_digits(int64_t number, size_t count, std::string& text) {
  text.append(count, '0');
  for (auto digit = text.rbegin(); count-- > 0; number /= 10)
    *digit++ += static_cast<char>(number % 10);
}

void append_day(sys_days day, std::string& text) {
  const std::chrono::year_month_day date(day);
  append_digits(static_cast<int>(date.year()), 4, text);
  append_digits(static_cast<unsigned>(date.month()), 2, text += '-');
  append_digits(static_cast<unsigned>(date.day()), 2, text += '-');
}

void append_moment(std::chrono::sys_time<microseconds> moment, std::string& text) {
  const sys_days day = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::hh_mm_ss time(moment - day);
  append_day(day, text);
  append_digits(time.hours().count(), 2, text += ' ');
  append_digits(time.minutes().count(), 2, text += ':');
  append_digits(time.seconds().count(), 2, text += ':');
  if (time.subseconds() == 0s) return;
  append_digits(time.subseconds().count(), kDigitsOfMicros, text += '.');
  text.erase(text.find_last_not_of('0') + 1);
}

bool is_in_range(int64_t number, Type::Kind kind) {
  if (kind == Type::Kind::kShort) return std::in_range<int16_t>(number);
  return kind != Type::Kind::kInteger || std::in_range<int32_t>(number);
}

bool is_moment(Type::Kind kind) {
  return kind == Type::Kind::kDate || kind == Type::Kind::kTimestamp ||
         kind == Type::Kind::kLocalTimestamp;
}

// The server takes the shortest digits that are nearer to the number than to its neighbours. The
// library also takes those that lie halfway, which can happen only past the last odd integer.
template <typename Float>
std::string scientific_text(Float number) {
  constexpr auto kFirstWithGap =
      static_cast<Float>(uint64_t{1} << std::numeric_limits<Float>::digits);
  std::array<char, 32> buffer{};
  const auto written = [&](auto... precision) {
    return std::string(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number,
                                                    std::chars_format::scientific, precision...)
                                          .ptr);
  };
  const auto is_nearest = [&](const std::string& text) {
    const long double read = std::strtold(text.c_str(), nullptr);
    const Float neighbour = std::nexttoward(number, read);
    return read == number || std::abs(read - number) < std::abs(read - neighbour);
  };
  std::string text = written();
  if (std::abs(number) < kFirstWithGap) return text;
  for (int precision = 1; !is_nearest(text); ++precision) text = written(precision);
  return text;
}

}  // namespace

Nearest<int64_t> integer_from(std::string_view text, Type::Kind kind) {
  if (is_moment(kind)) return moment_from(text, kind);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !is_in_range(number, kind)) return {};
  return {number, true};
}

void append_integer(int64_t number, Type::Kind kind, std::string& text) {
  if (kind == Type::Kind::kDate) return append_day(sys_days(std::chrono::days(number)), text);
  if (is_moment(kind)) {
    append_moment(std::chrono::sys_time<microseconds>(microseconds(number)), text);
    if (kind == Type::Kind::kTimestamp) text += "+00";
    return;
  }
  const fmt::format_int digits(number);
  text.append(digits.data(), digits.size());
}

Nearest<Int128> decimal_from(std::string_view text, const Type& type) {
  const size_t point = text.find('.');
  if (std::cmp_not_equal(point == text.npos ? 0 : text.size() - point - 1, type.scale)) return {};
  const bool is_negative = text.starts_with('-');
  Int128 number = 0;
  int digits = 0;
  for (const char byte : text.substr(is_negative ? 1 : 0)) {
    if (byte == '.' || (type.kind == Type::Kind::kMoney && (byte == '$' || byte == ','))) continue;
    digits += number != 0 || byte != '0' ? 1 : 0;
    if (!is_digit(byte) || digits > type.precision) return {};
    number = 10 * number + (byte - '0');
  }
  return {is_negative ? -number : number, true};
}

void append_decimal(Int128 number, const Type& type, std::string& text) {
  const bool is_money = type.kind == Type::Kind::kMoney;
  const std::string digits = fmt::format("{:0{}}", number < 0 ? -number : number, type.scale + 1);
  const size_t point = digits.size() - type.scale;
  if (number < 0) text += '-';
  if (is_money) text += '$';
  for (size_t place = 0; place < digits.size(); ++place) {
    if (place == point) text += '.';
    if (is_money && place > 0 && place < point && (point - place) % 3 == 0) text += ',';
    text += digits[place];
  }
}

template <typename Float>
Nearest<Float> float_from(std::string_view text) {
  Float number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return {};
  return {number, true};
}

template <typename Float>
void append_float(Float number, std::string& text) {
  if (std::isnan(number)) return void(text += "NaN");
  if (std::isinf(number)) return void(text += number > 0 ? "Infinity" : "-Infinity");
  const std::string scientific = scientific_text(number);
  const int exponent = std::stoi(scientific.substr(scientific.find('e') + 1));
  if (exponent < -4 || exponent >= std::numeric_limits<Float>::digits10)
    return void(text += scientific);
  std::array<char, 32> buffer{};
  text.append(buffer.data(),
              std::to_chars(buffer.begin(), buffer.end(), number, std::chars_format::fixed).ptr);
}

template Nearest<float> float_from(std::string_view);
template Nearest<double> float_from(std::string_view);
template void append_float(float, std::string&);
template void append_float(double, std::string&);

}  // namespace wal2json::command::delta
