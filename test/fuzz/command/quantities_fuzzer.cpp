// Sizes, times and WAL positions as people type them.

#include "command/base/text.h"
#include "targets.h"
#include "wal2json/options/quantities.h"

namespace wal2json::command::fuzz {

void check_quantities(std::string_view input) {
  const std::string respelt = fmt::format(" {}\t", lower_case(input));
  REQUIRE(parse_bytes(respelt) == parse_bytes(input));
  REQUIRE(parse_duration(respelt) == parse_duration(input));
  if (const std::optional<uint64_t> bytes = parse_bytes(input)) {
    REQUIRE(*bytes <= uint64_t{1} << 50 && parse_bytes(fmt::to_string(*bytes)) == bytes);
  }
  if (const std::optional<Milliseconds> time = parse_duration(input)) {
    REQUIRE(std::chrono::nanoseconds(*time) >= 0ns);
    REQUIRE(parse_duration(fmt::format("{}ms", time->count())) == time);
  }
  if (const std::optional<uint64_t> count = parse_number(input); count && *count < 1'000'000) {
    REQUIRE(parse_bytes(fmt::format("{} MB", input)) == *count << 20);
    REQUIRE(parse_duration(fmt::format("{}min", input)) == std::chrono::minutes(*count));
  }
  if (const std::optional<Lsn> lsn = parse_lsn(input)) REQUIRE(parse_lsn(lsn_text(*lsn)) == lsn);
}

}  // namespace wal2json::command::fuzz
