#include "support/random_values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

#include "support/text.h"

namespace wal2json::test {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCXYZ0123456789 ";

std::string odd_character(Random& random) {
  if (random.one_in(4)) return {random.between<char>(1, 31)};
  if (random.one_in(3)) return random.pick({"é", "ß", "я", "日", "€", "\u2028", "\uFFFD", "😀"});
  return random_string_of(random, "\"\"\\\\\n\t'/,;{}()[]%*.: \x7f", 1);
}

std::string text_of_length(Random& random, size_t characters) {
  const size_t rarity = random.pick<size_t>({2, 8, 50, 100000});
  std::string text;
  for (size_t i = 0; i < characters; ++i) {
    text += random.one_in(rarity) ? odd_character(random) : std::string{random.pick(kPlain)};
  }
  return text;
}

std::string padded(int number, size_t width) {
  const std::string digits = std::to_string(number);
  return std::string(width - std::min(width, digits.size()), '0') + digits;
}

std::string json_string(Random& random) {
  return nlohmann::json(random_text(random, 12)).dump();
}

template <typename Float, typename Bits>
std::string random_float(Random& random) {
  if (random.one_in(5)) {
    return random.pick({"0", "-0", "NaN", "Infinity", "-Infinity", "1e15", "1e16", "1e-4", "1e-5",
                        "100000", "1000000", "1.4e-45", "3.4028235e38"});
  }
  const auto number = std::bit_cast<Float>(static_cast<Bits>(random.bits()));
  if (random.one_in(2) || !std::isfinite(number)) return random_decimal(random, 8, 6);
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

std::string clock_time(Random& random) {
  std::string time = padded(random.between(0, 23), 2);
  for (int field = 0; field < 2; ++field) time += ':' + padded(random.between(0, 59), 2);
  const size_t decimals = random.below(7);
  return decimals == 0 ? time : time + '.' + random_string_of(random, kDigits, decimals);
}

std::string utc_offset(Random& random) {
  return random.pick({"+00", "+00", "-08", "+05:30", "+15:59", "-15:59", "-00:44:30"});
}

// A day in any era, followed by the rest of a value.
std::string dated(Random& random, const std::string& rest) {
  const bool before_christ = random.one_in(10);
  int year = random.between(1900, 2100);
  if (before_christ || random.one_in(6)) year = random.between(1, 4700);
  if (!before_christ && random.one_in(12)) year = random.between(9999, 294000);
  std::string date = padded(year, 4) + '-' + padded(random.between(1, 12), 2);
  date += '-' + padded(random.between(1, 28), 2);
  return date + rest + (before_christ ? " BC" : "");
}

}  // namespace

std::string random_text(Random& random, size_t max_characters) {
  if (max_characters >= 4 && random.one_in(20)) {
    return random.pick({"", " ", "NULL", "null", "NaN", "true", "\\x00", "-1"});
  }
  return text_of_length(random, random.below(max_characters + 1));
}

std::string random_long_text(Random& random) {
  if (!random.one_in(6)) return random_text(random, random.one_in(4) ? 300 : 40);
  const std::string piece = text_of_length(random, random.pick<size_t>({10, 700, 2500, 5000}));
  std::string text;
  for (int copies = random.pick({1, 4}) * (piece.size() < 100 ? 300 : 1); copies > 0; --copies) {
    text += piece;
  }
  return text;
}

std::string random_bytea(Random& random) {
  const size_t size = random.below(random.one_in(8) ? 6000 : 40);
  return "\\x" + random_string_of(random, random.one_in(4) ? "0" : "0123456789abcdef", 2 * size);
}

std::string random_string_of(Random& random, std::string_view alphabet, size_t size) {
  std::string text(size, ' ');
  for (char& c : text) c = random.pick(alphabet);
  return text;
}

std::string random_json(Random& random, int depth) {
  if (depth == 0 || random.one_in(3)) {
    if (random.one_in(2)) return json_string(random);
    if (random.one_in(2)) return random_decimal(random, 20, 8);
    return random.pick({"null", "true", "false", "1e3", "1.50E-7", "-0", R"("\u00e9\/")"});
  }
  const bool is_object = random.one_in(2);
  std::vector<std::string> members(random.below(5));
  for (std::string& member : members) {
    if (is_object) member = json_string(random) + ':';
    member += random_json(random, depth - 1);
  }
  const std::string content = join(members, random.pick({",", ", ", ",\n\t"}));
  return is_object ? '{' + content + '}' : '[' + content + ']';
}

std::string random_integer(Random& random, int64_t low, int64_t high) {
  if (random.one_in(6)) return std::to_string(random.pick({low, high}));
  const int64_t number = random.between(low, high);
  return std::to_string(
      std::clamp(number >> random.below(std::bit_width<uint64_t>(high)), low, high));
}

std::string random_decimal(Random& random, size_t whole_digits, size_t fraction_digits) {
  const std::string_view digits = random.pick<std::string_view>({kDigits, kDigits, "00001", "9"});
  std::string whole = random_string_of(random, digits, random.below(whole_digits + 1));
  whole.erase(0, whole.find_first_not_of('0'));
  const std::string fraction = random_string_of(random, digits, random.below(fraction_digits + 1));
  return (random.one_in(3) ? "-" : "") + (whole.empty() ? "0" : whole) +
         (fraction.empty() ? "" : '.' + fraction);
}

std::string random_numeric(Random& random, int server_major) {
  if (server_major >= 14 && random.one_in(20)) return random.pick({"Infinity", "-Infinity"});
  if (random.one_in(8)) return random.pick({"NaN", "0", "0.000", "1e300", "-1e-300", "1e1000"});
  return random.one_in(8) ? random_decimal(random, 300, 300) : random_decimal(random, 20, 10);
}

std::string random_float4(Random& random) {
  return random_float<float, uint32_t>(random);
}

std::string random_float8(Random& random) {
  return random_float<double, uint64_t>(random);
}

std::string random_date(Random& random) {
  if (!random.one_in(6)) return dated(random, "");
  return random.pick({"infinity", "-infinity", "4714-11-24 BC", "5874897-12-31", "0001-01-01",
                      "0001-12-31 BC", "2000-02-29", "1999-12-31"});
}

std::string random_time(Random& random) {
  return random.one_in(8) ? random.pick({"00:00", "24:00", "23:59:59.999999"}) : clock_time(random);
}

std::string random_timetz(Random& random) {
  const std::string time = random_time(random);
  return time + utc_offset(random);
}

std::string random_timestamp(Random& random) {
  if (!random.one_in(6)) return dated(random, ' ' + clock_time(random));
  return random.pick({"infinity", "-infinity", "4714-11-25 00:00 BC",
                      "294276-12-30 23:59:59.999999", "1999-12-31 23:59:59.999999",
                      "2000-01-01 00:00", "1970-01-01 00:00"});
}

std::string random_timestamptz(Random& random) {
  if (random.one_in(3)) return random_timestamp(random);
  if (!random.one_in(4)) return dated(random, ' ' + clock_time(random).append(utc_offset(random)));
  // Each side of changes of offset in the zones that random_reader_settings() chooses from.
  return random.pick({"2024-03-10 06:59:59.999999+00", "2024-03-10 07:00+00",
                      "2024-11-03 05:59:59+00", "2024-11-03 06:00+00", "2024-04-06 14:59:59+00",
                      "2024-04-06 15:00+00", "1883-11-18 16:59:59+00", "1883-11-18 17:00+00",
                      "1972-01-07 00:44:29+00"});
}

std::string random_interval(Random& random) {
  std::string interval = "0 microseconds";
  for (const char* unit : {" years", " months", " days", " hours", " minutes"}) {
    if (random.one_in(2)) interval += ' ' + random_integer(random, -99999, 99999) + unit;
  }
  if (random.one_in(2)) interval.replace(0, 1, random_integer(random, -99999999, 99999999));
  return interval;
}

std::string random_reader_settings(Random& random) {
  std::string statements = "RESET ALL;";
  const auto maybe_set = [&](const std::string& name, std::initializer_list<const char*> values) {
    if (random.one_in(3)) statements += " SET " + name + " = " + random.pick(values) + ';';
  };
  maybe_set("DateStyle", {"ISO, DMY", "SQL, DMY", "SQL, MDY", "Postgres, MDY", "German"});
  maybe_set("IntervalStyle", {"iso_8601", "sql_standard", "postgres_verbose"});
  maybe_set("TimeZone", {"'America/New_York'", "'Australia/Lord_Howe'", "'Asia/Kathmandu'",
                         "'Africa/Monrovia'", "'Pacific/Kiritimati'", "-3.5"});
  maybe_set("extra_float_digits", {"-15", "-3", "0", "3"});
  maybe_set("search_path", {"''", "shop", "shop, public"});
  maybe_set("logical_decoding_work_mem", {"'64kB'"});
  return statements;
}

}  // namespace wal2json::test
