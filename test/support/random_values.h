#pragma once

// Random values as text that the server accepts as input, leaning towards the extreme and the odd.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/random.h"

namespace wal2json::test {

// UTF-8 with no NUL, rich in what JSON, arrays and SQL must escape.
std::string random_text(Random& random, size_t max_characters = 40);
// Usually as above, but at times long enough to be compressed, stored out of line, or both.
std::string random_long_text(Random& random);
std::string random_bytea(Random& random);
std::string random_string_of(Random& random, std::string_view alphabet, size_t size);
std::string random_json(Random& random, int depth = 3);

std::string random_integer(Random& random, int64_t low, int64_t high);
// Finite, with at most so many digits on each side of the point.
std::string random_decimal(Random& random, size_t whole_digits, size_t fraction_digits);
std::string random_numeric(Random& random, int server_major);
std::string random_float4(Random& random);
std::string random_float8(Random& random);

std::string random_date(Random& random);
std::string random_time(Random& random);
std::string random_timetz(Random& random);
std::string random_timestamp(Random& random);
std::string random_timestamptz(Random& random);
std::string random_interval(Random& random);

// SET statements for the settings that change how a reader sees values and names.
std::string random_reader_settings(Random& random);

}  // namespace wal2json::test
