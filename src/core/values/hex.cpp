#include "wal2json/values/hex.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "wal2json/bytes.h"

namespace wal2json {
namespace {

constexpr std::array<char, 512> kHexPairs = [] {
  std::array<char, 512> pairs{};
  for (size_t byte = 0; byte < 256; ++byte) {
    pairs[2 * byte] = "0123456789abcdef"[byte >> 4];
    pairs[2 * byte + 1] = "0123456789abcdef"[byte & 15];
  }
  return pairs;
}();

using Bytes [[gnu::vector_size(16)]] = uint8_t;
using SignedBytes [[gnu::vector_size(16)]] = int8_t;

Bytes hex_digits(Bytes nibbles) {
  return nibbles + '0' + (Bytes(SignedBytes(nibbles) > 9) & ('a' - '9' - 1));
}

// Takes bytes from the two in turn, starting at kFirst. Compilers make one instruction of it.
template <size_t kFirst, size_t... kPlace>
Bytes interleave(Bytes even, Bytes odd, std::index_sequence<kPlace...>) {
  return Bytes{(kPlace % 2 == 0 ? even : odd)[kFirst + kPlace / 2]...};
}

// The 32 digits of the 16 bytes at `bytes`.
std::array<Bytes, 2> hex_of_block(const char* bytes) {
  const auto block = load<Bytes>(bytes);
  const Bytes high = hex_digits(block >> 4);
  const Bytes low = hex_digits(block & 15);
  constexpr auto kPlaces = std::make_index_sequence<sizeof(Bytes)>();
  return {interleave<0>(high, low, kPlaces), interleave<sizeof(Bytes) / 2>(high, low, kPlaces)};
}

char* write_hex(char* out, std::string_view bytes) {
  for (; bytes.size() >= sizeof(Bytes); bytes.remove_prefix(sizeof(Bytes))) {
    store(out, hex_of_block(bytes.data()));
    out += 2 * sizeof(Bytes);
  }
  for (const char byte : bytes) {
    std::memcpy(out, &kHexPairs[size_t{2} * static_cast<unsigned char>(byte)], 2);
    out += 2;
  }
  return out;
}

// Works on all eight digits at once, one in each byte of a word, and then drops leading zeros.
char* write_lsn_half(char* out, uint32_t half) {
  constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
  uint64_t digits = half;
  digits = (digits | digits << 16) & 0x0000'ffff'0000'ffff;
  digits = (digits | digits << 8) & 0x00ff'00ff'00ff'00ff;
  digits = (digits | digits << 4) & 0x0f * kEachByte;
  const uint64_t letters = (digits + 6 * kEachByte) >> 4 & kEachByte;
  const int zeros = std::countl_zero(half | 1) / 4;
  const uint64_t text = (digits + '0' * kEachByte + letters * ('A' - '9' - 1)) << 8 * zeros;
  store(out, std::endian::native == std::endian::little ? __builtin_bswap64(text) : text);
  return out + 8 - zeros;
}

}  // namespace

[[gnu::flatten]] void put_hex(Buffer& out, std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), Buffer::kPiece);
    out.advance_to(write_hex(out.reserve(2 * size), {bytes.data(), size}));
    bytes.remove_prefix(size);
  }
}

[[gnu::flatten]] void put_uuid(Buffer& out, const char* bytes) {
  const auto digits = std::bit_cast<std::array<char, 32>>(hex_of_block(bytes));
  char* end = out.reserve(36);
  const char* next = digits.data();
#pragma GCC unroll 5
  for (const size_t size : {8, 4, 4, 4, 12}) {
    std::memcpy(end, next, size);
    end[size] = '-';
    end += size + 1;
    next += size;
  }
  out.advance_to(end - 1);
}

void put_lsn(Buffer& out, uint64_t lsn) {
  char* end = write_lsn_half(out.reserve(17), static_cast<uint32_t>(lsn >> 32));
  *end++ = '/';
  out.advance_to(write_lsn_half(end, static_cast<uint32_t>(lsn)));
}

}  // namespace wal2json
