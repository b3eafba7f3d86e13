#include "wal2json/json/utf8.h"

#include <array>
#include <cstdint>
#include <cstring>

#if defined(__SSE2__)
#include <immintrin.h>
#define WAL2JSON_UTF8_VECTORS gnu::target("avx2")
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include <arm_neon.h>
#define WAL2JSON_UTF8_VECTORS
#endif

namespace wal2json {
namespace {

bool continues(char byte) {
  return (byte & 0xc0) == 0x80;
}

// The length of the character that `bytes` starts with, or 0 if they start with none.
size_t character_length(std::string_view bytes) {
  const auto first = static_cast<uint8_t>(bytes[0]);
  if (first < 0x80) return first != 0 ? 1 : 0;
  if (first < 0xc2 || first > 0xf4) return 0;
  const size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  if (bytes.size() < length) return 0;
  for (size_t index = 1; index < length; ++index) {
    if (!continues(bytes[index])) return 0;
  }
  const auto second = static_cast<uint8_t>(bytes[1]);
  switch (first) {
    case 0xe0: return second >= 0xa0 ? length : 0;  // or else a shorter form exists
    case 0xed: return second < 0xa0 ? length : 0;   // or else it is a surrogate
    case 0xf0: return second >= 0x90 ? length : 0;  // or else a shorter form exists
    case 0xf4: return second < 0x90 ? length : 0;   // or else it is past U+10FFFF
    default: return length;
  }
}

size_t skip_characters(std::string_view bytes, size_t position) {
  while (position < bytes.size()) {
    const size_t length = character_length(bytes.substr(position));
    if (length == 0) break;
    position += length;
  }
  return position;
}

#if defined(__SSE2__)

using Block [[gnu::vector_size(32)]] = uint8_t;

bool has_vectors() {
  return __builtin_cpu_supports("avx2");
}

// The byte that lies kDistance before each of `block`.
template <int kDistance>
[[WAL2JSON_UTF8_VECTORS]] Block preceding(Block block, Block earlier) {
  const __m256i middle = _mm256_permute2x128_si256(__m256i(earlier), __m256i(block), 0x21);
  return Block(_mm256_alignr_epi8(__m256i(block), middle, 16 - kDistance));
}

[[WAL2JSON_UTF8_VECTORS]] Block look_up(const std::array<uint8_t, 16>& table, Block nibbles) {
  const __m128i half = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table.data()));
  return Block(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(half), __m256i(nibbles)));
}

[[WAL2JSON_UTF8_VECTORS]] Block saturating_minus(Block block, uint8_t amount) {
  return Block(_mm256_subs_epu8(__m256i(block), __m256i(Block{} + amount)));
}

// And has no NUL.
[[WAL2JSON_UTF8_VECTORS]] bool is_ascii(Block block) {
  return _mm256_movemask_epi8(_mm256_cmpgt_epi8(__m256i(block), __m256i{})) == -1;
}

[[WAL2JSON_UTF8_VECTORS]] Block signed_minimum(Block left, Block right) {
  return Block(_mm256_min_epi8(__m256i(left), __m256i(right)));
}

[[WAL2JSON_UTF8_VECTORS]] bool is_zero(Block block) {
  return _mm256_testz_si256(__m256i(block), __m256i(block)) != 0;
}

#elif defined(WAL2JSON_UTF8_VECTORS)

using Block = uint8x16_t;

bool has_vectors() {
  return true;
}

template <int kDistance>
Block preceding(Block block, Block earlier) {
  return vextq_u8(earlier, block, 16 - kDistance);
}

Block look_up(const std::array<uint8_t, 16>& table, Block nibbles) {
  return vqtbl1q_u8(vld1q_u8(table.data()), nibbles);
}

Block saturating_minus(Block block, uint8_t amount) {
  return vqsubq_u8(block, vdupq_n_u8(amount));
}

bool is_ascii(Block block) {
  return vminvq_s8(vreinterpretq_s8_u8(block)) > 0;
}

Block signed_minimum(Block left, Block right) {
  return vreinterpretq_u8_s8(vminq_s8(vreinterpretq_s8_u8(left), vreinterpretq_s8_u8(right)));
}

bool is_zero(Block block) {
  return vmaxvq_u8(block) == 0;
}

#endif

#if defined(WAL2JSON_UTF8_VECTORS)

// This is Keiser and Lemire's method. Each way in which two neighbouring bytes can be wrong is told
// by three of their hex digits. It has a bit in three tables, and shows where all three have it
// set.
using Fault = std::array<std::string_view, 3>;
constexpr std::string_view kAny = "0123456789abcdef";
constexpr std::array<Fault, 8> kFaults = {{
    {"cdef", kAny, "01234567cdef"},  // a character that is cut short
    {"01234567", kAny, "89ab"},      // a continuation of ASCII
    {"c", "01", "89ab"},             // two bytes where fewer would do
    {"e", "0", "89"},                // three bytes where fewer would do
    {"e", "d", "ab"},                // a surrogate
    {"f", "056789abcdef", "8"},      // four bytes where fewer would do, or past U+10FFFF
    {"f", "456789abcdef", "9ab"},    // past U+10FFFF
    {"89ab", kAny, "89ab"},          // two continuations, which only a longer character must have
}};

constexpr auto kFaultTables = [] {
  std::array<std::array<uint8_t, 16>, 3> tables{};
  for (size_t bit = 0; bit < kFaults.size(); ++bit) {
    for (size_t place = 0; place < tables.size(); ++place) {
      for (const char digit : kFaults[bit][place]) tables[place][kAny.find(digit)] |= 1U << bit;
    }
  }
  return tables;
}();

[[WAL2JSON_UTF8_VECTORS]] Block load_block(const char* bytes) {
  Block block;
  std::memcpy(&block, bytes, sizeof block);
  return block;
}

[[WAL2JSON_UTF8_VECTORS]] bool fits(Block block, Block earlier) {
  const Block previous = preceding<1>(block, earlier);
  const Block faults = look_up(kFaultTables[0], previous >> 4) &
                       look_up(kFaultTables[1], previous & 15) &
                       look_up(kFaultTables[2], block >> 4);
  // The top bit is set for the third and the fourth byte of a character.
  const Block late = saturating_minus(preceding<2>(block, earlier), 0xe0 - 0x80) |
                     saturating_minus(preceding<3>(block, earlier), 0xf0 - 0x80);
  return is_zero((faults ^ (late & 0x80)) | Block(block == 0));
}

// Passes whole blocks of ASCII. None may start after `last`.
[[WAL2JSON_UTF8_VECTORS]] const char* skip_ascii(const char* next, const char* last) {
  while (last - next >= static_cast<ptrdiff_t>(sizeof(Block)) &&
         is_ascii(signed_minimum(load_block(next), load_block(next + sizeof(Block))))) {
    next += 2 * sizeof(Block);
  }
  return next <= last && is_ascii(load_block(next)) ? next + sizeof(Block) : next;
}

// The start of a character that has no fault before it, or the end if there is none at all.
[[WAL2JSON_UTF8_VECTORS, gnu::flatten]] size_t skip_blocks(std::string_view bytes) {
  Block earlier{};
  const char* next = bytes.data();
  if (bytes.size() >= sizeof(Block)) {
    const char* last = &bytes[bytes.size() - sizeof(Block)];
    while (next <= last && fits(load_block(next), earlier)) {
      earlier = load_block(next);
      next += sizeof(Block);
      // After an ASCII byte, more ASCII needs no closer look.
      if (static_cast<signed char>(next[-1]) >= 0) next = skip_ascii(next, last);
    }
  }
  auto position = static_cast<size_t>(next - bytes.data());
  if (bytes.size() - position < sizeof(Block)) {
    Block rest = Block{} + ' ';  // which also shows up a last character that is cut short
    bytes.copy(reinterpret_cast<char*>(&rest), sizeof rest, position);
    if (fits(rest, earlier)) return bytes.size();
  }
  while (position > 0 && continues(bytes[--position])) {
  }
  return position;
}

#endif

}  // namespace

size_t valid_utf8_length(std::string_view bytes) {
#if defined(WAL2JSON_UTF8_VECTORS)
  if (has_vectors()) return skip_characters(bytes, skip_blocks(bytes));
#endif
  return skip_characters(bytes, 0);
}

}  // namespace wal2json
