#include "wal2json/values/hex.h"

#include <array>
#include <bit>
#include <cstring>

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

char* write_lsn_half(char* out, uint32_t half) {
  for (int shift = (31 - std::countl_zero(half | 1)) & ~3; shift >= 0; shift -= 4) {
    *out++ = "0123456789ABCDEF"[(half >> shift) & 15];
  }
  return out;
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
