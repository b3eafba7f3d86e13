#pragma once

// Putting text together, and the small values that have a text form: positions, sizes and digests.

#include <fmt/format.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wal2json/text.h"

namespace wal2json::command {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;
using WallTime = std::chrono::sys_time<Milliseconds>;
using Lsn = uint64_t;
using Oid = uint32_t;
using ServerTime = uint64_t;  // microseconds since the year 2000, by the server's clock

// A position that is never reached.
inline constexpr Lsn kNever = UINT64_MAX;

inline WallTime wall_time() {
  return std::chrono::floor<Milliseconds>(std::chrono::system_clock::now());
}

// Such as "1 table" and "2 tables".
std::string count_of(uint64_t count, std::string_view noun);

// Adds an item to a list, after the separator unless it is the first.
void add_item(std::string& list, std::string_view item, std::string_view separator = ",");

// Puts `mark` around the text, and doubles it inside, as SQL does.
std::string in_quotes(std::string_view text, char mark = '"');

std::string lower_case(std::string_view text);

bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);

// Puts U+FFFD for each byte that is not UTF-8, as the plugin does in its records.
std::string mended(std::string_view bytes);

std::string to_hex(std::string_view bytes);
std::string from_hex(std::string_view digits);

// A random one, in its usual form.
std::string new_uuid();

// The whole text must be the number.
std::optional<uint64_t> parse_number(std::string_view text, int base = 10);

std::optional<Lsn> parse_lsn(std::string_view text);
std::string lsn_text(Lsn lsn);

// Such as "1.5 GB".
std::string size_text(uint64_t bytes);

// Digests are stored, so this function must never change.
uint64_t digest(std::string_view text);

}  // namespace wal2json::command
