#pragma once

// Writes integers in decimal, with the same bytes as the server and with no call of printf.

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <utility>

#include "wal2json/json/buffer.h"

namespace wal2json {

inline constexpr size_t kMaxIntegerLength = 20;

inline constexpr std::array<char, 200> kDigitPairs = [] {
  std::array<char, 200> pairs{};
  for (size_t value = 0; value < 100; ++value) {
    pairs[2 * value] = static_cast<char>('0' + value / 10);
    pairs[2 * value + 1] = static_cast<char>('0' + value % 10);
  }
  return pairs;
}();

// The write_ functions fill reserved memory and return the new end.
inline char* write_two_digits(char* out, uint32_t value) {
  std::memcpy(out, &kDigitPairs[size_t{2} * value], 2);
  return out + 2;
}

inline char* write_four_digits(char* out, uint32_t value) {
  return write_two_digits(write_two_digits(out, value / 100), value % 100);
}

// Up to four digits, and it may write one byte past them.
[[gnu::always_inline]] inline char* write_small_integer(char* out, uint32_t value) {
  const auto write_leading = [](char* place, uint32_t pair) {
    const size_t padding = pair < 10 ? 1 : 0;
    std::memcpy(place, &kDigitPairs[size_t{2} * pair + padding], 2);
    return place + 2 - padding;
  };
  if (value < 100) return write_leading(out, value);
  return write_two_digits(write_leading(out, value / 100), value % 100);
}

template <std::integral T>
[[gnu::noinline]] char* write_any_integer(char* out, T value) {
  return std::to_chars(out, out + kMaxIntegerLength, value).ptr;
}

template <std::integral T>
[[gnu::always_inline]] inline char* write_integer(char* out, T value) {
  if (std::cmp_less(value, 0) || std::cmp_greater_equal(value, 100'000'000)) [[unlikely]] {
    return write_any_integer(out, value);
  }
  const auto small = static_cast<uint32_t>(value);
  if (small < 10'000) return write_small_integer(out, small);
  return write_four_digits(write_small_integer(out, small / 10'000), small % 10'000);
}

template <std::integral T>
void put_integer(Buffer& out, T value) {
  out.advance_to(write_integer(out.reserve(kMaxIntegerLength), value));
}

}  // namespace wal2json
