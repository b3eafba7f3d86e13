#include <cstdlib>
#include <limits>

#include "command/base/text.h"
#include "command/encodings/debezium/values.h"

namespace wal2json::command::debezium {
namespace {

// Times are in microseconds.
constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;
constexpr int64_t kMonth = 1461 * kDay / 48;

constexpr int kMilliseconds = 3;  // up to this precision, Debezium counts in those

// Reads the server's ISO texts from the front.
class TimeText {
 public:
  explicit TimeText(std::string_view value) : rest_(bare(value)) {}

  bool is_infinite() const { return rest_.ends_with("infinity"); }
  bool is_negative() const { return rest_.starts_with('-'); }
  std::string_view rest() const { return rest_; }

  bool skip(char mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  char letter() {
    const char first = rest_.empty() ? '\0' : rest_.front();
    skip(first);
    return first;
  }

  // Nine digits of hours still fit in microseconds. Only an interval has more.
  int64_t number(int most_digits = 9) {
    int64_t number = 0;
    for (; most_digits > 0 && !rest_.empty() && is_digit(rest_.front()); --most_digits) {
      number = 10 * number + (letter() - '0');
    }
    return number;
  }

  int64_t fraction() {
    if (!skip('.')) return 0;
    const size_t before = rest_.size();
    int64_t microseconds = number();
    for (size_t digits = before - rest_.size(); digits < 6; ++digits) microseconds *= 10;
    return microseconds;
  }

  // 1 BC is year 0.
  int64_t year() {
    if (!rest_.ends_with(" BC")) return number();
    rest_.remove_suffix(3);
    return 1 - number();
  }

  // Since 1970. std::chrono's years are too few, but the calendar repeats every 400.
  int64_t days() {
    const int64_t whole_year = year();
    skip('-');
    const std::chrono::month month(number());
    skip('-');
    const std::chrono::day day(number());
    const std::chrono::sys_days date =
        std::chrono::year(static_cast<int>(whole_year % 400)) / month / day;
    return date.time_since_epoch().count() + whole_year / 400 * 146'097;
  }

  // A time of day or an offset, whose later parts may be missing.
  int64_t clock() {
    int64_t time = number() * kHour;
    if (skip(':')) time += number() * kMinute;
    if (skip(':')) time += number() * kSecond;
    return time + fraction();
  }

 private:
  std::string_view rest_;
};

struct Interval {
  int64_t months = 0;
  int64_t days = 0;
  __int128_t time = 0;
};

Interval read_interval(TimeText text) {
  Interval interval;
  text.skip('P');
  for (bool is_time = false; !text.rest().empty();) {
    is_time |= text.skip('T');
    const int64_t sign = text.skip('-') ? -1 : 1;
    const int64_t count = sign * text.number(10);
    const int64_t fraction = sign * text.fraction();
    switch (text.letter()) {
      case 'Y': interval.months += 12 * count; break;
      case 'M': is_time ? interval.time += count* kMinute : interval.months += count; break;
      case 'D': interval.days += count; break;
      case 'H': interval.time += __int128_t{count} * kHour; break;
      default: interval.time += count * kSecond + fraction;
    }
  }
  return interval;
}

void put_padded(std::string& out, int64_t number, size_t width) {
  const size_t start = out.size();
  put_number(out, number);
  if (out.size() - start < width) out.insert(start, width - (out.size() - start), '0');
}

// With no zeros at its end, beyond the first `least` digits.
void put_fraction(std::string& out, int64_t microseconds, int least) {
  int digits = 6;
  for (; digits > least && microseconds % 10 == 0; --digits) microseconds /= 10;
  if (digits == 0) return;
  out += '.';
  put_padded(out, microseconds, digits);
}

// Opens a string with a date. A year that is negative or has more than four digits has a sign.
void open_date(std::string& out, TimeText& text) {
  const int64_t year = text.year();
  out += '"';
  if (year < 0 || year > 9999) out += year < 0 ? '-' : '+';
  put_padded(out, std::abs(year), 4);
  out += text.rest().substr(0, sizeof "-01-01" - 1);
}

// The same with a time of day, whose fraction has at least so many digits.
void open_timestamp(std::string& out, TimeText& text, int least_digits) {
  open_date(out, text);
  // A column's default may be just a date.
  const size_t start = sizeof "-01-01T" - 1;
  const std::string_view clock =
      text.rest().size() > start ? text.rest().substr(start) : "00:00:00";
  out += 'T';
  out += clock.substr(0, 8);
  put_fraction(out, TimeText(clock.substr(8)).fraction(), least_digits);
}

bool put_if_it_fits(std::string& out, __int128_t number) {
  put_number(out, static_cast<int64_t>(number));
  return number == static_cast<int64_t>(number);
}

}  // namespace

bool put_days(std::string& out, std::string_view value, int) {
  TimeText text(value);
  if (!text.is_infinite()) return put_if_it_fits(out, text.days());
  out += text.is_negative() ? "-2147472691" : "2146033979";
  return true;
}

bool put_time(std::string& out, std::string_view value, int precision) {
  const int64_t time = TimeText(value).clock();
  return put_if_it_fits(out, precision <= kMilliseconds ? time / 1000 : time);
}

bool put_timestamp(std::string& out, std::string_view value, int precision) {
  using Limits = std::numeric_limits<int64_t>;
  TimeText text(value);
  if (text.is_infinite() && precision <= kMilliseconds) {
    out += text.is_negative() ? "-9223372036832400000" : "9223372036825200000";
    return true;
  }
  if (text.is_infinite()) {
    return put_if_it_fits(out, text.is_negative() ? Limits::min() : Limits::max());
  }
  const __int128_t days = text.days();
  text.letter();
  if (precision > kMilliseconds) return put_if_it_fits(out, days * kDay + text.clock());
  return put_if_it_fits(out, days * (kDay / 1000) + text.clock() / 1000);
}

bool put_duration(std::string& out, std::string_view value, int) {
  if (TimeText(value).is_infinite()) return false;
  const auto [months, days, time] = read_interval(TimeText(value));
  return put_if_it_fits(out, __int128_t{months} * kMonth + __int128_t{days} * kDay + time);
}

bool put_zoned_time(std::string& out, std::string_view value, int) {
  TimeText text(value);
  const int64_t local = text.clock();
  const int64_t sign = text.letter() == '-' ? -1 : 1;
  const int64_t time = (local - sign * text.clock() + kDay) % kDay;
  out += '"';
  put_padded(out, time / kHour, 2);
  for (const int64_t unit : {kMinute, kSecond}) {
    out += ':';
    put_padded(out, time / unit % 60, 2);
  }
  put_fraction(out, time % kSecond, 0);
  out += "Z\"";
  return true;
}

// Format 3 writes these in UTC.
bool put_zoned_timestamp(std::string& out, std::string_view value, int precision) {
  TimeText text(value);
  if (text.is_infinite()) return put_text(out, value, 0);
  open_timestamp(out, text, precision);
  out += "Z\"";
  return true;
}

bool put_iso_date(std::string& out, std::string_view value, int) {
  TimeText text(value);
  if (text.is_infinite()) {
    out += text.is_negative() ? R"("-5877611-06-22")" : R"("+5877611-06-21")";
    return true;
  }
  open_date(out, text);
  out += '"';
  return true;
}

bool put_iso_timestamp(std::string& out, std::string_view value, int) {
  TimeText text(value);
  if (text.is_infinite()) {
    out += text.is_negative() ? R"("-292275055-05-16T23:00:00")" : R"("+292278994-08-16T23:00:00")";
    return true;
  }
  open_timestamp(out, text, 0);
  out += '"';
  return true;
}

bool put_iso_interval(std::string& out, std::string_view value, int) {
  if (TimeText(value).is_infinite()) return put_text(out, value, 0);
  const auto [months, days, time] = read_interval(TimeText(value));
  const int64_t seconds = time % kMinute;
  out += fmt::format(R"("P{}Y{}M{}DT{}H{}M{}{})", months / 12, months % 12, days, time / kHour,
                     time / kMinute % 60, seconds < 0 ? "-" : "", std::abs(seconds) / kSecond);
  put_fraction(out, std::abs(seconds) % kSecond, 0);
  out += "S\"";
  return true;
}

}  // namespace wal2json::command::debezium
