#pragma once

// What the reader chose to receive. Exclusion always wins over inclusion.

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wal2json/action.h"
#include "wal2json/filter/name_patterns.h"

namespace wal2json {

struct Filters {
  ActionSet actions = ActionSet::all();
  std::optional<PatternSet> added_tables;  // unset selects all; empty selects none
  PatternSet filtered_tables;
  PatternSet filtered_columns;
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

  bool withholds_column(std::string_view schema, std::string_view table,
                        std::string_view column) const {
    return filtered_columns.matches(std::array{schema, table, column}, character_length);
  }

  bool selects_prefix(std::string_view prefix) const {
    return !filtered_prefixes.contains(prefix) &&
           (added_prefixes.empty() || added_prefixes.contains(prefix));
  }
};

}  // namespace wal2json
