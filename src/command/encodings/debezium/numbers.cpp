#include <algorithm>
#include <vector>

#include "command/base/text.h"
#include "command/encodings/debezium/values.h"

namespace wal2json::command::debezium {
namespace {

bool is_finite(std::string_view number) {
  return !number.empty() && is_digit(number.back());
}

std::string_view before_point(std::string_view number) {
  return number.substr(0, number.find('.'));
}

std::string_view after_point(std::string_view number) {
  return number.substr(std::min(number.size(), before_point(number).size() + 1));
}

std::string_view without_last_zeros(std::string_view digits) {
  return digits.substr(0, digits.find_last_not_of('0') + 1);
}

// As Java writes a number that is not negative: plainly from 0.001 to 9999999, or else as 1.0E7.
void put_as_java(std::string& out, std::string_view number) {
  const size_t mark = std::min(number.find('e'), number.size());
  const std::string_view whole = before_point(number.substr(0, mark));
  if (mark == number.size() && whole.size() <= 7 && !number.starts_with("0.000")) {
    out += number;
    if (whole.size() == number.size()) out += ".0";
    return;
  }
  const std::string all = fmt::format("{}{}", whole, after_point(number.substr(0, mark)));
  const size_t first = std::min(all.find_first_not_of('0'), all.size() - 1);
  const std::string_view rest = without_last_zeros(std::string_view(all).substr(first + 1));
  const int64_t written =
      mark < number.size() ? std::stoi(std::string(number.substr(mark + 1))) : 0;
  const int64_t exponent = written + std::ssize(whole) - 1 - static_cast<int64_t>(first);
  if (exponent == 6 && rest.size() <= 6) {  // where a real has an exponent, and Java does not
    out += fmt::format("{}{}{}.0", all.substr(first, 1), rest, std::string(6 - rest.size(), '0'));
  } else if (exponent == 6) {
    out += fmt::format("{}{}.{}", all.substr(first, 1), rest.substr(0, 6), rest.substr(6));
  } else {
    out += fmt::format("{}.{}E{}", all.substr(first, 1), rest.empty() ? "0" : rest, exponent);
  }
}

// An integer of any size, built from its decimal digits.
class BigInteger {
 public:
  BigInteger() { limbs_.assign(1, 0); }

  // Skips what is no digit, such as a sign or the commas in money.
  void add_digits(std::string_view digits) {
    for (const char digit : digits) {
      if (!is_digit(digit)) continue;
      pending_ = 10 * pending_ + (digit - '0');
      factor_ *= 10;
      if (factor_ == 1'000'000'000) settle();
    }
  }

  // In two's complement, big-endian, and as short as it can be.
  void put(std::string& out, bool is_negative) {
    settle();
    bytes_.clear();
    uint64_t carry = is_negative ? 1 : 0;
    limbs_.push_back(0);
    for (const uint32_t limb : limbs_) {
      carry += is_negative ? ~limb : limb;
      for (int byte = 0; byte < 4; ++byte, carry >>= 8) bytes_ += static_cast<char>(carry);
    }
    const auto at = [](size_t index) { return static_cast<int8_t>(bytes_[index]); };
    size_t size = bytes_.size();
    while (size > 1 && at(size - 1) == (at(size - 2) < 0 ? -1 : 0)) --size;
    std::reverse(bytes_.data(), bytes_.data() + size);
    put_base64(out, {bytes_.data(), size});
  }

 private:
  void settle() {
    uint64_t carry = pending_;
    for (uint32_t& limb : limbs_) {
      carry += limb * factor_;
      limb = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    if (carry != 0) limbs_.push_back(static_cast<uint32_t>(carry));
    pending_ = 0;
    factor_ = 1;
  }

  // One exists at a time, so their memory is kept for the next.
  static inline thread_local std::vector<uint32_t> limbs_;  // the lowest first
  static inline thread_local std::string bytes_;
  uint64_t pending_ = 0;
  uint64_t factor_ = 1;
};

}  // namespace

bool put_boolean(std::string& out, std::string_view value, int) {
  const std::string_view word = bare(value);
  out += word.starts_with('t') || word == "1" ? "true" : "false";
  return true;
}

bool put_integer(std::string& out, std::string_view value, int) {
  out += bare(value);
  return value.find('.') == std::string_view::npos;  // a default can have a fraction
}

bool put_float(std::string& out, std::string_view value, int) {
  std::string_view number = bare(value);
  if (!is_finite(number)) return put_text(out, value, 0);
  if (number.starts_with('-')) {
    out += '-';
    number.remove_prefix(1);
  }
  put_as_java(out, number);
  return true;
}

bool put_decimal(std::string& out, std::string_view value, int scale) {
  const std::string_view number = bare(value);
  std::string_view whole = before_point(number);
  const std::string_view fraction = without_last_zeros(after_point(number));
  if (!is_finite(number) || std::ssize(fraction) > std::max(scale, 0)) return false;
  if (scale < 0) whole.remove_suffix(std::min<size_t>(whole.size(), -scale));
  BigInteger unscaled;
  unscaled.add_digits(whole);
  unscaled.add_digits(fraction);
  for (auto place = std::ssize(fraction); place < scale; ++place) unscaled.add_digits("0");
  unscaled.put(out, number.starts_with('-'));
  return true;
}

bool put_variable_decimal(std::string& out, std::string_view value, int) {
  const auto scale = static_cast<int>(without_last_zeros(after_point(bare(value))).size());
  out += R"({"scale":)";
  put_number(out, scale);
  out += R"(,"value":)";
  const bool fits = put_decimal(out, value, scale);
  out += '}';
  return fits;
}

// A default, or the key of a table that has been altered, may have fewer decimals than the scale.
bool put_decimal_text(std::string& out, std::string_view value, int scale) {
  const std::string_view number = bare(value);
  out += '"';
  if (is_finite(number)) {
    for (const char byte : number) {
      if (byte != '$' && byte != ',') out += byte;
    }
    const auto places = std::ssize(after_point(number));
    if (places < scale) out.append(places == 0 ? "." : "").append(scale - places, '0');
  } else if (number == "NaN") {
    out += "NAN";
  } else {
    out += number.starts_with('-') ? "NEGATIVE_INFINITY" : "POSITIVE_INFINITY";
  }
  out += '"';
  return true;
}

}  // namespace wal2json::command::debezium
