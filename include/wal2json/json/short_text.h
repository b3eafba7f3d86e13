#pragma once

// The common case of a JSON string: a few ASCII characters, none of which needs an escape. Such
// text is checked and copied as two pieces that overlap, with no loop, and nothing outside it is
// read.

#include <cstdint>
#include <string_view>

#include "wal2json/bytes.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace wal2json {

inline constexpr size_t kShortText = 32;

namespace short_text {

using Bytes [[gnu::vector_size(16)]] = int8_t;
using Words [[gnu::vector_size(16)]] = uint64_t;

// As signed bytes, those outside ASCII are below the space too.
[[gnu::always_inline]] inline Bytes unusual_in(Bytes bytes) {
  return (bytes < ' ') | (bytes == '"') | (bytes == '\\');
}

[[gnu::always_inline]] inline bool none_of(Bytes found) {
#if defined(__SSE2__)
  return _mm_movemask_epi8(__m128i(found)) == 0;
#else
  return (Words(found)[0] | Words(found)[1]) == 0;
#endif
}

template <typename Piece>
[[gnu::always_inline]] inline bool copy_two(char* out, std::string_view text) {
  const size_t last = text.size() - sizeof(Piece);
  const auto head = load<Piece>(text.data());
  const auto tail = load<Piece>(text.data() + last);
  store(out, head);
  store(out + last, tail);
  if constexpr (sizeof(Piece) == sizeof(Bytes)) {
    return none_of(unusual_in(head) | unusual_in(tail));
  } else {
    using Pieces [[gnu::vector_size(16)]] = Piece;
    Pieces both = Pieces{} + head;
    both[1] = tail;
    return none_of(unusual_in(Bytes(both)));
  }
}

}  // namespace short_text

// Returns false, with rubbish at `out`, unless the text is of that kind. `out` has room for
// kShortText bytes.
[[gnu::always_inline]] inline bool copy_if_short_and_plain(char* out, std::string_view text) {
  if (text.size() >= 8) {
    if (text.size() < 16) return short_text::copy_two<uint64_t>(out, text);
    return text.size() <= kShortText && short_text::copy_two<short_text::Bytes>(out, text);
  }
  if (text.size() >= 4) return short_text::copy_two<uint32_t>(out, text);
  if (text.size() >= 2) return short_text::copy_two<uint16_t>(out, text);
  if (text.empty()) return true;
  *out = text[0];
  return static_cast<signed char>(text[0]) >= ' ' && text[0] != '"' && text[0] != '\\';
}

}  // namespace wal2json
