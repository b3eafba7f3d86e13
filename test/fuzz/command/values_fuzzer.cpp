// Debezium's converters. The input becomes values as a server writes them, which must read back.

#include <bit>
#include <cmath>
#include <ctime>

#include "command/base/json.h"
#include "command/encodings/debezium/values.h"
#include "targets.h"

namespace wal2json::command::fuzz {
namespace {

using namespace debezium;

constexpr int64_t kMicroseconds = 1'000'000;

Json converted(Converter* convert, std::string_view text, int modifier = 0) {
  std::string out;
  REQUIRE(convert(out, json::quote(text), modifier));
  return Json::parse(out);
}

std::string from_base64(const std::string& text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  REQUIRE(text.size() % 4 == 0);
  std::string bytes;
  uint64_t bits = 0;
  int count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    bits = bits << 6 | kDigits.find(digit);
    if ((count += 6) >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

std::string quoted_item(std::string_view item) {
  std::string text = "\"";
  for (const char byte : item) text.append(byte == '"' || byte == '\\' ? "\\" : "") += byte;
  return text + '"';
}

// The word NULL stands for a null.
void check_literals(const std::vector<std::string_view>& items) {
  std::string array;
  std::string hstore;
  Json elements = Json::array();
  Json pairs = Json::object();
  for (const std::string_view item : items) {
    const bool is_bare = !item.empty() && item.find_first_of("{},\"\\ \t\n") == std::string::npos;
    const Json value = item == "NULL" ? Json() : Json(item);
    add_item(array, is_bare ? std::string(item) : quoted_item(item));
    add_item(hstore, quoted_item(item) + "=>" + (value.is_null() ? "NULL" : quoted_item(item)),
             ", ");
    elements.push_back(pairs[std::string(item)] = value);
  }
  REQUIRE(Json::parse(array_from_literal("[0:9]={" + array + "}", ',')) == elements);
  REQUIRE(Json::parse(converted(put_hstore, hstore).get<std::string>()) == pairs);
}

void check_decimal(int64_t cents) {
  const std::string text =
      fmt::format("{}{}.{:02}", cents < 0 ? "-" : "", std::abs(cents / 100), std::abs(cents % 100));
  const std::string bytes = from_base64(converted(put_decimal, text, 2));
  uint64_t unscaled = static_cast<int8_t>(bytes.at(0)) < 0 ? UINT64_MAX : 0;
  for (const char byte : bytes) unscaled = unscaled << 8 | static_cast<uint8_t>(byte);
  REQUIRE(bytes.size() <= 8 && static_cast<int64_t>(unscaled) == cents);
}

void check_float(double number) {
  if (!std::isfinite(number)) return;
  REQUIRE(converted(put_float, fmt::to_string(number)).get<double>() == number);
}

void check_timestamp(int64_t microseconds) {
  const int64_t fraction = (microseconds % kMicroseconds + kMicroseconds) % kMicroseconds;
  const time_t seconds = microseconds / kMicroseconds - (microseconds % kMicroseconds < 0 ? 1 : 0);
  std::tm utc{};
  gmtime_r(&seconds, &utc);
  const int year = utc.tm_year + 1900;
  const std::string text = fmt::format(
      "{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}{}", year > 0 ? year : 1 - year, utc.tm_mon + 1,
      utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, fraction, year > 0 ? "" : " BC");
  REQUIRE(converted(put_timestamp, text, 6).get<int64_t>() == microseconds);
}

void check_interval(int64_t microseconds) {
  const int64_t seconds = std::abs(microseconds / kMicroseconds);
  const std::string text =
      fmt::format("PT{0}{1}H{0}{2}M{0}{3}.{4:06}S", microseconds < 0 ? "-" : "", seconds / 3600,
                  seconds / 60 % 60, seconds % 60, std::abs(microseconds % kMicroseconds));
  REQUIRE(converted(put_duration, text).get<int64_t>() == microseconds);
}

}  // namespace

void check_values(std::string_view input) {
  REQUIRE(from_base64(converted(put_bytes, "\\x" + to_hex(input))) == input);
  if (is_utf8(input)) check_literals(split(input, '|'));
  int64_t number = 0;
  input.copy(reinterpret_cast<char*>(&number), sizeof number);
  check_decimal(number);
  check_float(std::bit_cast<double>(number));
  check_float(static_cast<double>(number) / 1000);
  check_timestamp(number);
  check_interval(number);
}

}  // namespace wal2json::command::fuzz
