#pragma once

// Format 3's values, written as Debezium writes them.

#include <array>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

namespace wal2json::command::debezium {

// Appends the JSON for `value`, which is JSON and not null. A number or a Boolean may be given as a
// string. If Debezium's type cannot hold the value, it returns false, and may have left rubbish.
using Converter = bool(std::string& out, std::string_view value, int modifier);

// numbers.cpp. A decimal's modifier is its scale.
Converter put_boolean, put_integer, put_float, put_decimal, put_variable_decimal, put_decimal_text;

// times.cpp. The modifier is the precision.
Converter put_days, put_time, put_timestamp, put_duration, put_zoned_time, put_zoned_timestamp;
Converter put_iso_date, put_iso_timestamp, put_iso_interval;

// strings.cpp
Converter put_text, put_json, put_hstore, put_bytes, put_bits;

// geometry.cpp
Converter put_point, put_line, put_circle, put_segment, put_box, put_path, put_polygon;
Converter put_postgis_geometry, put_geography;

// vectors.cpp
Converter put_vector, put_sparse_vector;

// As a JSON string.
void put_base64(std::string& out, std::string_view bytes);

// An array's text literal as a JSON array of strings and nulls.
std::string array_from_literal(std::string_view literal, char delimiter);

// The text of a value that needs no escapes, whether or not it is a string.
inline std::string_view bare(std::string_view value) {
  return value.starts_with('"') ? value.substr(1, value.size() - 2) : value;
}

inline void put_number(std::string& out, int64_t number) {
  std::array<char, 20> digits;
  out.append(digits.data(),
             std::to_chars(digits.begin(), digits.end(), number).ptr - digits.data());
}

}  // namespace wal2json::command::debezium
