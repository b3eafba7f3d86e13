#pragma once

// Says how far a typed name is from a real one, for a hint. It neither allocates nor throws.

#include <algorithm>
#include <array>
#include <cstddef>
#include <numeric>
#include <span>
#include <string_view>

#include "wal2json/text.h"

namespace wal2json {

// The bytes to insert, delete or replace, whatever their letter case. Only the first 64 count.
inline size_t edit_distance(std::string_view typed, std::string_view name) {
  constexpr size_t kLongest = 64;
  std::array<size_t, kLongest + 1> cells;
  const auto row = std::span(cells).first(std::min(name.size(), kLongest) + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed.substr(0, kLongest)) {
    size_t diagonal = row[0]++;
    for (size_t index = 1; index < row.size(); ++index) {
      const size_t replaced = diagonal + (to_lower(letter) == to_lower(name[index - 1]) ? 0 : 1);
      diagonal = row[index];
      row[index] = std::min({replaced, row[index] + 1, row[index - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace wal2json
