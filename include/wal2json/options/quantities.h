#pragma once

// Sizes and times as people type them: a number and then perhaps a unit, in any letter case, with
// or without white space. The plugin's options and the command's flags share these parsers.

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace wal2json {

// Such as 65536, 64kB, 1.5 MiB or 2G. As in PostgreSQL, a kilobyte is 1024 bytes.
std::optional<uint64_t> parse_bytes(std::string_view text);

// Such as 500ms, 10sec or 5 minutes. A number alone is seconds.
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

}  // namespace wal2json
