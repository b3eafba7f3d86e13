#pragma once

// A pin ties a name to a table or a column, so that the lists which withhold go on matching it
// after a rename. The plugin reports pins, and the consumer gives them back in `withheld-names`.

#include <cstdint>
#include <string>
#include <string_view>

namespace wal2json {

// The SQLSTATE of the INFO message that reports a pin. Its detail is one JSON object, with "entry",
// "table" and, for a name that is hashed, "hash_key".
inline constexpr std::string_view kPinSqlstate = "01WP1";

// An entry of `withheld-names`.
struct GivenPin {
  uint32_t table_oid = 0;
  int16_t column_number = 0;  // 0 pins the table itself
  std::string schema;
  std::string table;
  std::string column;
};

}  // namespace wal2json
