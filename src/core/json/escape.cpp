#include "wal2json/json/escape.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "wal2json/bytes.h"
#include "wal2json/json/short_text.h"
#include "wal2json/text.h"

#if defined(__SSE2__)
#include <immintrin.h>
#define WAL2JSON_VECTORS
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include <arm_neon.h>
#define WAL2JSON_VECTORS
#endif

namespace wal2json {
namespace {

// The letter after the backslash for each byte, or 0 for a byte that stands for itself.
constexpr std::array<char, 256> kEscapeLetters = [] {
  std::array<char, 256> letters{};
  for (size_t byte = 0; byte < ' '; ++byte) letters[byte] = 'u';
  letters['\b'] = 'b';
  letters['\f'] = 'f';
  letters['\n'] = 'n';
  letters['\r'] = 'r';
  letters['\t'] = 't';
  letters['"'] = '"';
  letters['\\'] = '\\';
  return letters;
}();

constexpr std::array<bool, 256> kIsPlainAscii = [] {
  std::array<bool, 256> plain{};
  for (size_t byte = 0; byte <= 127; ++byte) plain[byte] = kEscapeLetters[byte] == 0;
  return plain;
}();

char* write_escape(char* out, unsigned char byte) {
  const char letter = kEscapeLetters[byte];
  out[0] = '\\';
  out[1] = letter;
  if (letter != 'u') [[likely]] {
    return out + 2;
  }
  out[2] = '0';
  out[3] = '0';
  out[4] = static_cast<char>('0' + (byte >> 4));
  out[5] = "0123456789abcdef"[byte & 15];
  return out + kMaxEscapeLength;
}

#if defined(__SSE2__)

constexpr int kMaskBitsPerByte = 1;

// A mask of the bytes that need an escape among the 16 at `bytes`. It also sets bits of `not_ascii`
// if one of them is NUL or above 127, which as signed bytes are those below 1.
uint64_t find_escapes(const void* bytes, uint32_t& not_ascii) {
  const __m128i block = _mm_loadu_si128(static_cast<const __m128i*>(bytes));
  not_ascii |= static_cast<uint32_t>(_mm_movemask_epi8(_mm_cmplt_epi8(block, _mm_set1_epi8(1))));
  const __m128i controls = _mm_cmpeq_epi8(_mm_min_epu8(block, _mm_set1_epi8(0x1f)), block);
  const __m128i quotes = _mm_cmpeq_epi8(block, _mm_set1_epi8('"'));
  const __m128i backslashes = _mm_cmpeq_epi8(block, _mm_set1_epi8('\\'));
  return static_cast<uint32_t>(
      _mm_movemask_epi8(_mm_or_si128(controls, _mm_or_si128(quotes, backslashes))));
}

#elif defined(WAL2JSON_VECTORS)

// NEON cannot gather one bit from each byte, but a narrowing shift gathers four. One is kept.
constexpr int kMaskBitsPerByte = 4;

uint64_t find_escapes(const void* bytes, uint32_t& not_ascii) {
  const uint8x16_t block = vld1q_u8(static_cast<const uint8_t*>(bytes));
  not_ascii |= vmaxvq_u32(vreinterpretq_u32_u8(vclezq_s8(vreinterpretq_s8_u8(block))));
  const uint8x16_t controls = vcltq_u8(block, vdupq_n_u8(' '));
  const uint8x16_t quotes = vceqq_u8(block, vdupq_n_u8('"'));
  const uint8x16_t backslashes = vceqq_u8(block, vdupq_n_u8('\\'));
  const uint8x16_t found = vorrq_u8(controls, vorrq_u8(quotes, backslashes));
  const uint8x8_t nibbles = vshrn_n_u16(vreinterpretq_u16_u8(found), 4);
  return vget_lane_u64(vreinterpret_u64_u8(nibbles), 0) & 0x1111'1111'1111'1111;
}

#endif

#if defined(WAL2JSON_VECTORS)

constexpr size_t kBlock = 16;

// Text shorter than a block is covered by two words that overlap, so nothing past it is read.
template <typename Word>
Escaped escape_two_words(char* out, std::string_view text) {
  using Block [[gnu::vector_size(kBlock)]] = Word;
  const size_t last = text.size() - sizeof(Word);
  const auto head = load<Word>(text.data());
  const auto tail = load<Word>(text.data() + last);
  Block block = Block{} + head;
  block[1] = tail;
  uint32_t not_ascii = 0;
  if (find_escapes(&block, not_ascii) != 0) return escape_scalar(out, text);
  store(out, head);
  store(out + last, tail);
  return {out + text.size(), not_ascii == 0};
}

// Takes whole blocks off `text` while another follows, since each plain run is copied as a block.
[[gnu::always_inline]] inline char* escape_leading_blocks(char* out, std::string_view& text,
                                                          uint32_t& not_ascii) {
  for (; text.size() >= 2 * kBlock; text.remove_prefix(kBlock)) {
    size_t done = 0;
    uint64_t escapes = find_escapes(text.data(), not_ascii);
    for (; escapes != 0; escapes &= escapes - 1) {
      const auto next = static_cast<size_t>(std::countr_zero(escapes) / kMaskBitsPerByte);
      std::memcpy(out, &text[done], kBlock);
      out = write_escape(out + next - done, static_cast<unsigned char>(text[next]));
      done = next + 1;
    }
    std::memcpy(out, &text[done], kBlock);
    out += kBlock - done;
  }
  return out;
}

// Copies text of one or two blocks, as two that overlap.
void copy_two_blocks(char* out, std::string_view text) {
  const size_t last = text.size() - kBlock;
  std::memcpy(out, text.data(), kBlock);
  std::memcpy(out + last, text.data() + last, kBlock);
}

Escaped escape_blocks(char* out, std::string_view text, uint32_t not_ascii = 0) {
  out = escape_leading_blocks(out, text, not_ascii);
  const char* last = &text[text.size() - kBlock];
  if ((find_escapes(text.data(), not_ascii) | find_escapes(last, not_ascii)) == 0) {
    copy_two_blocks(out, text);
    return {out + text.size(), not_ascii == 0};
  }
  // Padding makes leading blocks of the last two. What it adds falls within the overrun.
  static_assert(kOverrun >= 2 * kBlock);
  std::array<char, 3 * kBlock> padded;
  padded.fill(' ');
  copy_two_blocks(padded.data(), text);
  std::string_view rest(padded.data(), padded.size());
  out = escape_leading_blocks(out, rest, not_ascii);
  return {out - (2 * kBlock - text.size()), not_ascii == 0};
}

#endif

#if defined(__SSE2__)

constexpr size_t kWideBlock = 32;

[[gnu::target("avx2")]] __m256i load_wide(const char* bytes) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
}

[[gnu::target("avx2")]] void store_wide(char* out, __m256i block) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), block);
}

// With one bit flipped, a quote takes the place of the space, just above the control characters.
[[gnu::target("avx2")]] uint64_t find_escapes_avx2(__m256i block) {
  const __m256i flipped = _mm256_xor_si256(block, _mm256_set1_epi8('"' ^ ' '));
  const __m256i low = _mm256_cmpeq_epi8(_mm256_min_epu8(flipped, _mm256_set1_epi8(' ')), flipped);
  const __m256i backslashes = _mm256_cmpeq_epi8(block, _mm256_set1_epi8('\\'));
  return static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_or_si256(low, backslashes)));
}

// Takes two blocks at a time while two more follow. The lowest of them as signed bytes tells
// whether all are ASCII.
[[gnu::target("avx2"), gnu::flatten]] Escaped escape_avx2(char* out, std::string_view text) {
  constexpr size_t kStep = 2 * kWideBlock;
  const __m256i ones = _mm256_set1_epi8(1);
  __m256i lowest = ones;
  const char* from = text.data();
  for (const char* last = &text[text.size() - kStep]; from + kStep <= last; from += kStep) {
    const __m256i first = load_wide(from);
    const __m256i second = load_wide(from + kWideBlock);
    lowest = _mm256_min_epi8(lowest, _mm256_min_epi8(first, second));
    uint64_t escapes = find_escapes_avx2(first) | find_escapes_avx2(second) << kWideBlock;
    store_wide(out, first);
    store_wide(out + kWideBlock, second);
    // After each escape, the rest of the step is copied again, further on.
    for (; escapes != 0; escapes &= escapes - 1) {
      const auto next = static_cast<size_t>(std::countr_zero(escapes));
      out = write_escape(out + next, static_cast<unsigned char>(from[next])) - next - 1;
      store_wide(out + next + 1, load_wide(from + next + 1));
      store_wide(out + next + 1 + kWideBlock, load_wide(from + next + 1 + kWideBlock));
    }
    out += kStep;
  }
  text.remove_prefix(static_cast<size_t>(from - text.data()));
  const int not_ascii = _mm256_movemask_epi8(_mm256_cmpgt_epi8(ones, lowest));
  return escape_blocks(out, text, static_cast<uint32_t>(not_ascii));
}

#endif

// Returns whether the text was ASCII.
bool put_escaped(Buffer& out, std::string_view text) {
  bool all_ascii = true;
  for (size_t done = 0; done < text.size(); done += Buffer::kPiece) {
    const std::string_view piece = text.substr(done, Buffer::kPiece);
    const auto [end, is_ascii] = escape_widest(out.reserve(piece.size() * kMaxEscapeLength), piece);
    out.advance_to(end);
    all_ascii &= is_ascii;
  }
  return all_ascii;
}

[[gnu::cold, gnu::noinline]] void put_damaged_string(Buffer& out, std::string_view text) {
  text = up_to_nul(text);
  size_t valid = out.valid_length(text);
  if (valid < text.size()) out.report_invalid_text();
  out.put('"');
  for (; valid < text.size(); valid = out.valid_length(text)) {
    put_escaped(out, text.substr(0, valid));
    out.put("\\ufffd");  // as an escape, since not every encoding has this character
    text.remove_prefix(valid + out.damaged_length(text.substr(valid)));
  }
  put_escaped(out, text);
  out.put('"');
}

[[gnu::noinline]] void put_long_string(Buffer& out, std::string_view text) {
  const size_t start = out.size();
  out.put('"');
  if (put_escaped(out, text) || out.valid_length(text) == text.size()) {
    out.put('"');
  } else {
    out.truncate(start);
    put_damaged_string(out, text);
  }
}

[[gnu::noinline]] void put_any_string(Buffer& out, std::string_view text) {
  if (text.size() > Buffer::kPiece) [[unlikely]] {
    put_long_string(out, text);
    return;
  }
  char* start = out.reserve(text.size() * kMaxEscapeLength + 2);
  *start = '"';
  const auto [end, is_ascii] = escape_widest(start + 1, text);
  if (is_ascii || out.valid_length(text) == text.size()) [[likely]] {
    *end = '"';
    out.advance_to(end + 1);
  } else {
    put_damaged_string(out, text);
  }
}

[[gnu::noinline]] void put_any_string_in_string(Buffer& out, std::string_view text,
                                                Buffer& scratch) {
  scratch.clear();
  put_any_string(scratch, text);
  put_escaped(out, scratch.view());
}

// Writes the text between two of `quote`, if it is short and plain and there is room at hand.
[[gnu::always_inline]] inline bool put_short(Buffer& out, std::string_view text,
                                             std::string_view quote) {
  char* start = out.position();
  if (!out.has_room(kShortText + 2 * quote.size()) ||
      !copy_if_short_and_plain(start + quote.size(), text)) {
    return false;
  }
  char* end = start + quote.size() + text.size();
  std::memcpy(start, quote.data(), quote.size());
  std::memcpy(end, quote.data(), quote.size());
  out.advance_to(end + quote.size());
  return true;
}

}  // namespace

Escaped escape_scalar(char* out, std::string_view text) {
  bool is_ascii = true;
  for (const char each : text) {
    const auto byte = static_cast<unsigned char>(each);
    if (kIsPlainAscii[byte]) [[likely]] {
      *out++ = each;
    } else if (byte > 127) {
      *out++ = each;
      is_ascii = false;
    } else {
      out = write_escape(out, byte);
      is_ascii &= byte != 0;
    }
  }
  return {out, is_ascii};
}

Escaped escape_vector(char* out, std::string_view text) {
#if defined(WAL2JSON_VECTORS)
  if (text.size() >= kBlock) return escape_blocks(out, text);
  if (text.size() >= sizeof(uint64_t)) return escape_two_words<uint64_t>(out, text);
  if (text.size() >= sizeof(uint32_t)) return escape_two_words<uint32_t>(out, text);
#endif
  return escape_scalar(out, text);
}

Escaped escape_widest(char* out, std::string_view text) {
#if defined(__SSE2__)
  if (text.size() >= 4 * kWideBlock && __builtin_cpu_supports("avx2"))
    return escape_avx2(out, text);
#endif
  return escape_vector(out, text);
}

void put_string(Buffer& out, std::string_view text) {
  if (!put_short(out, text, R"(")")) put_any_string(out, text);
}

void put_string_in_string(Buffer& out, std::string_view text, Buffer& scratch) {
  if (!put_short(out, text, R"(\")")) put_any_string_in_string(out, text, scratch);
}

}  // namespace wal2json
