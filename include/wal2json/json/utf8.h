#pragma once

// Checks that text is UTF-8. It accepts exactly what the server accepts, whose own check is too
// slow to run on every value.

#include <cstddef>
#include <string_view>

namespace wal2json {

// The length of the longest start of `bytes` that is well-formed UTF-8 and has no NUL.
size_t valid_utf8_length(std::string_view bytes);

}  // namespace wal2json
