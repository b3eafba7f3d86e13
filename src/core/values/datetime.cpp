#include "wal2json/values/datetime.h"

#include <cstdlib>
#include <optional>

#include "wal2json/values/integer.h"

namespace wal2json {
namespace {

constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;
constexpr size_t kLongestText = sizeof "294276-12-31T23:59:59.999999+167:59:59 BC";

struct CivilDate {
  int32_t year;  // 0 is 1 BC
  uint32_t month;
  uint32_t day;
};

// std::chrono stops at the year 32767, and the server does not. Counting from a 1 March puts each
// leap day at the end of its year, and starting before 4714 BC keeps every quantity positive.
CivilDate civil_date(int32_t days) {
  constexpr int64_t kDaysPer400Years = 146'097;
  constexpr uint32_t kDaysPer4Years = 1'461;
  constexpr int32_t kFirstYear = -4800;
  constexpr int64_t kDaysTo2000 = (2000 - kFirstYear) / 400 * kDaysPer400Years - (31 + 29);

  const auto quarter_days = static_cast<uint64_t>(days + kDaysTo2000) * 4 + 3;
  const auto century = static_cast<uint32_t>(quarter_days / kDaysPer400Years);
  const auto in_century = static_cast<uint32_t>(quarter_days % kDaysPer400Years) | 3;
  const uint32_t day_of_year = in_century % kDaysPer4Years / 4;
  const uint32_t months = (5 * day_of_year + 2) / 153;  // since March; 153 days make five months
  const bool next_year = months >= 10;
  const auto years = static_cast<int32_t>(century * 100 + in_century / kDaysPer4Years);
  return {.year = kFirstYear + years + (next_year ? 1 : 0),
          .month = next_year ? months - 9 : months + 3,
          .day = day_of_year - (153 * months + 2) / 5 + 1};
}

char* write_field(char* out, char separator, uint32_t value) {
  *out++ = separator;
  return write_two_digits(out, value);
}

char* write_date(char* out, const CivilDate& date) {
  const auto year = static_cast<uint32_t>(date.year > 0 ? date.year : 1 - date.year);
  out = year < 10'000 ? write_four_digits(out, year) : write_any_integer(out, year);
  return write_field(write_field(out, '-', date.month), '-', date.day);
}

char* write_time(char* out, uint64_t micros) {
  const auto seconds = static_cast<uint32_t>(micros / kMicrosPerSecond);
  const auto fraction = static_cast<uint32_t>(micros % kMicrosPerSecond);
  out = write_two_digits(out, seconds / 3600);
  out = write_field(write_field(out, ':', seconds / 60 % 60), ':', seconds % 60);
  if (fraction == 0) return out;
  out = write_four_digits(write_field(out, '.', fraction / 10'000), fraction % 10'000);
  while (out[-1] == '0') --out;
  return out;
}

char* write_offset(char* out, int32_t offset, TimeStyle style) {
  const auto seconds = static_cast<uint32_t>(std::abs(offset));
  const uint32_t hours = seconds / 3600;
  *out++ = offset < 0 ? '-' : '+';
  out = hours < 100 ? write_two_digits(out, hours) : write_any_integer(out, hours);
  if (seconds % 3600 != 0 || style == TimeStyle::kJson) {
    out = write_field(out, ':', seconds / 60 % 60);
  }
  return seconds % 60 != 0 ? write_field(out, ':', seconds % 60) : out;
}

void put_era(Buffer& out, const CivilDate& date) {
  if (date.year <= 0) out.put(" BC");
}

void put_infinity(Buffer& out, bool negative) {
  out.put(negative ? "-infinity" : "infinity");
}

[[gnu::flatten]] void put_moment(Buffer& out, int64_t micros, std::optional<int32_t> utc_offset,
                                 TimeStyle style) {
  if (is_infinite(micros)) [[unlikely]] {
    put_infinity(out, micros < 0);
    return;
  }
  const int64_t local = micros + utc_offset.value_or(0) * kMicrosPerSecond;
  const int64_t days = local / kMicrosPerDay - (local % kMicrosPerDay < 0 ? 1 : 0);
  const CivilDate date = civil_date(static_cast<int32_t>(days));
  char* end = write_date(out.reserve(kLongestText), date);
  *end++ = style == TimeStyle::kJson ? 'T' : ' ';
  end = write_time(end, static_cast<uint64_t>(local - days * kMicrosPerDay));
  out.advance_to(utc_offset ? write_offset(end, *utc_offset, style) : end);
  put_era(out, date);
}

}  // namespace

[[gnu::flatten]] void put_date(Buffer& out, int32_t days) {
  if (is_infinite(days)) [[unlikely]] {
    put_infinity(out, days < 0);
    return;
  }
  const CivilDate date = civil_date(days);
  out.advance_to(write_date(out.reserve(kLongestText), date));
  put_era(out, date);
}

void put_time(Buffer& out, int64_t micros) {
  out.advance_to(write_time(out.reserve(kLongestText), static_cast<uint64_t>(micros)));
}

void put_timestamp(Buffer& out, int64_t micros, TimeStyle style) {
  put_moment(out, micros, std::nullopt, style);
}

void put_timestamptz(Buffer& out, int64_t micros, int32_t utc_offset, TimeStyle style) {
  put_moment(out, micros, utc_offset, style);
}

}  // namespace wal2json
