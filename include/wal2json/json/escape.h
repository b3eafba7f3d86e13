#pragma once

// Escapes text for a JSON string, as the server does. Every kernel gives the same bytes, and reads
// nothing outside its input.

#include <cstddef>
#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// The longest escape of one byte: \u001f.
inline constexpr size_t kMaxEscapeLength = 6;

struct Escaped {
  char* end;
  bool is_ascii;  // and has no NUL, so it is valid in every encoding
};

// Each kernel copies `text` to `out` with the server's JSON escapes.
// `out` has room for the worst case and kOverrun more; nothing is read outside `text`.
// Bytes above 127 pass through, which is right in every encoding that a database can have.
Escaped escape_scalar(char* out, std::string_view text);
Escaped escape_vector(char* out, std::string_view text);  // SSE2 or NEON; scalar elsewhere
Escaped escape_widest(char* out, std::string_view text);  // AVX2 if this processor has it

// Writes `text` as a JSON string, quotes included. Stored text can be damaged, so it is not
// trusted: it ends at a NUL, as it does when the server prints it, and each byte that is not valid
// in the buffer's encoding becomes U+FFFD.
void put_string(Buffer& out, std::string_view text);

// Writes that string escaped once more, as a part of another. It overwrites `scratch`.
void put_string_in_string(Buffer& out, std::string_view text, Buffer& scratch);

}  // namespace wal2json
