#pragma once

// Writes integers in decimal, with the same bytes as the server and with no call of printf.

#include <array>
#include <bit>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <utility>

#include "wal2json/bytes.h"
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

// Up to four digits. The result is cut out of a padded group, which spares the branches on length.
inline char* write_small_integer(char* out, uint32_t value) {
  std::array<char, 4> group;
  write_four_digits(group.data(), value);
  const int padding = (value < 10 ? 1 : 0) + (value < 100 ? 1 : 0) + (value < 1000 ? 1 : 0);
  const auto word = std::bit_cast<uint32_t>(group);
  store(out,
        std::endian::native == std::endian::little ? word >> 8 * padding : word << 8 * padding);
  return out + 4 - padding;
}

template <std::integral T>
char* write_integer(char* out, T value) {
  if (std::cmp_greater_equal(value, 0) && std::cmp_less(value, 100'000'000)) [[likely]] {
    const auto small = static_cast<uint32_t>(value);
    if (small < 10'000) return write_small_integer(out, small);
    return write_four_digits(write_small_integer(out, small / 10'000), small % 10'000);
  }
  return std::to_chars(out, out + kMaxIntegerLength, value).ptr;
}

template <std::integral T>
void put_integer(Buffer& out, T value) {
  out.advance_to(write_integer(out.reserve(kMaxIntegerLength), value));
}

}  // namespace wal2json
