#pragma once

#include <cstddef>
#include <string_view>

namespace wal2json {

// The length of the longest start of `bytes` that is well-formed UTF-8 and has no NUL. The server's
// own check gives the same, but is too slow to run on every value.
size_t valid_utf8_length(std::string_view bytes);

}  // namespace wal2json
