#pragma once

// What the consumer chose to receive. Exclusion always wins over inclusion.

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wal2json/action.h"
#include "wal2json/filter/name_patterns.h"
#include "wal2json/filter/pins.h"

namespace wal2json {

// An option whose entries are columns.
struct ColumnList {
  const char* option;
  const PatternSet* entries;
};

struct Filters {
  ActionSet actions = ActionSet::all();
  std::optional<PatternSet> added_tables;  // unset selects all; empty selects none
  PatternSet filtered_tables;
  PatternSet filtered_columns;
  PatternSet hashed_columns;
  PatternSet added_columns;
  PatternSet tables_with_added_columns;       // the first two names of each of those entries
  PatternSet tables_with_concealed_columns;   // likewise, of filtered and hashed ones, less *.*
  std::optional<std::vector<GivenPin>> pins;  // set, even if empty, for a consumer that keeps them
  bool guards_filtered_tables = false;
  std::optional<std::vector<std::string>> publications;
  StringSet added_prefixes;  // empty selects all
  StringSet filtered_prefixes;
  std::bitset<UINT16_MAX + 1> filtered_origins;
  CharacterLength character_length = nullptr;

  bool selects_table(std::string_view schema, std::string_view table) const {
    const std::array names{schema, table};
    return !filtered_tables.matches(names, character_length) &&
           (!added_tables || added_tables->matches(names, character_length));
  }

  std::array<ColumnList, 3> column_lists() const {
    return {{{"filter-columns", &filtered_columns},
             {"add-columns", &added_columns},
             {"hash-columns", &hashed_columns}}};
  }

  bool has_column_lists() const {
    return !filtered_columns.empty() || !added_columns.empty() || !hashed_columns.empty();
  }

  std::span<const GivenPin> given_pins() const {
    return pins ? *pins : std::span<const GivenPin>();
  }

  bool selects_prefix(std::string_view prefix) const {
    return !filtered_prefixes.contains(prefix) &&
           (added_prefixes.empty() || added_prefixes.contains(prefix));
  }
};

}  // namespace wal2json
