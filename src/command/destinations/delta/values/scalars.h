#pragma once

// Between PostgreSQL's text of a value and the number that Parquet holds, both ways and exactly.

#include <optional>
#include <string>
#include <string_view>

#include "command/destinations/delta/values/types.h"

namespace wal2json::command::delta {

using Int128 = __int128;

// The nearest that a type can hold, if any is near.
template <typename Number>
struct Nearest {
  std::optional<Number> value;
  bool is_exact = false;
};

// For an integer, a date or a timestamp. Those last two lie in the years 1 to 9999, which is all
// that many readers can take, and count days and microseconds from 1970.
Nearest<int64_t> integer_from(std::string_view text, Type::Kind kind);
void append_integer(int64_t number, Type::Kind kind, std::string& text);

// Without its point.
Nearest<Int128> decimal_from(std::string_view text, const Type& type);
void append_decimal(Int128 number, const Type& type, std::string& text);

template <typename Float>
Nearest<Float> float_from(std::string_view text);
template <typename Float>
void append_float(Float number, std::string& text);

}  // namespace wal2json::command::delta
