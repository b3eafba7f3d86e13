#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstring>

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

template <std::integral T>
char* write_integer(char* out, T value) {
  return std::to_chars(out, out + kMaxIntegerLength, value).ptr;
}

template <std::integral T>
void put_integer(Buffer& out, T value) {
  out.advance_to(write_integer(out.reserve(kMaxIntegerLength), value));
}

}  // namespace wal2json
