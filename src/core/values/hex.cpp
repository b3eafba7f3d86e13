#include "wal2json/values/hex.h"

#include <array>
#include <bit>
#include <cstring>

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

char* write_hex(char* out, std::string_view bytes) {
#pragma GCC unroll 8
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

void put_hex(Buffer& out, std::string_view bytes) {
  for (size_t done = 0; done < bytes.size(); done += Buffer::kPiece) {
    const std::string_view piece = bytes.substr(done, Buffer::kPiece);
    out.advance_to(write_hex(out.reserve(2 * piece.size()), piece));
  }
}

void put_uuid(Buffer& out, const char* bytes) {
  char* end = write_hex(out.reserve(36), {bytes, 4});
  for (const int group : {4, 6, 8}) {
    *end++ = '-';
    end = write_hex(end, {bytes + group, 2});
  }
  *end++ = '-';
  out.advance_to(write_hex(end, {bytes + 10, 6}));
}

void put_lsn(Buffer& out, uint64_t lsn) {
  char* end = write_lsn_half(out.reserve(17), static_cast<uint32_t>(lsn >> 32));
  *end++ = '/';
  out.advance_to(write_lsn_half(end, static_cast<uint32_t>(lsn)));
}

}  // namespace wal2json
