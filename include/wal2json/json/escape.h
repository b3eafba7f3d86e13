#pragma once

#include <cstddef>
#include <string_view>

#include "wal2json/json/buffer.h"

namespace wal2json {

// The longest escape of one byte: \u001f.
inline constexpr size_t kMaxEscapeLength = 6;

// Each kernel copies `text` to `out` with the server's JSON escapes, and returns the new end.
// `out` has room for the worst case and kOverrun more; nothing is read outside `text`.
// Bytes above 127 pass through, which is right in every encoding that a database can have.
char* escape_scalar(char* out, std::string_view text);
char* escape_vector(char* out, std::string_view text);  // SSE2 or NEON; scalar elsewhere
char* escape_widest(char* out, std::string_view text);  // AVX2 if this processor has it

// Writes `text` as a JSON string, quotes included.
void put_string(Buffer& out, std::string_view text);

}  // namespace wal2json
