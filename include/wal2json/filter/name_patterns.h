#pragma once

// Matches the names of tables and columns against lists with wildcards. Matching neither allocates
// nor throws, so it is safe among the server's calls.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace wal2json {

// A set that can be searched with a string_view, and so without allocating.
struct StringHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};
using StringSet = std::unordered_set<std::string, StringHash, std::equal_to<>>;

// The length in bytes of the character that starts at `text`, in the database's encoding.
using CharacterLength = int (*)(const char* text);

// One name, as the literal runs around its wildcards: `a*b*` is {"a", "b", ""}.
struct NamePattern {
  std::vector<std::string> runs{""};

  bool is_literal() const { return runs.size() == 1; }
  bool is_any() const { return runs.size() == 2 && runs[0].empty() && runs[1].empty(); }
  bool matches(std::string_view name, CharacterLength character_length) const;
};

// schema.table, or schema.table.column.
using QualifiedPattern = std::vector<NamePattern>;

// Patterns that all have the same number of names. The time to match grows only with the number of
// them that have a wildcard inside a name.
class PatternSet {
 public:
  struct Entry {
    std::string text;  // as the user wrote it
    QualifiedPattern pattern;
  };
  using Names = std::span<const std::string_view>;

  void add(Entry entry);
  bool empty() const { return entries_.empty(); }
  std::span<const Entry> entries() const { return entries_; }

  bool matches(Names names, CharacterLength character_length) const {
    return any_match(names, character_length, [](size_t) { return true; });
  }

  // Calls `accept` with the place of each entry that matches, until it returns true.
  template <typename Accept>
  bool any_match(Names names, CharacterLength character_length, Accept accept) const {
    for (unsigned wildcards = 0; !whole_names_.empty() && wildcards < 1U << names.size();
         ++wildcards) {
      const std::optional<size_t> place = find_whole_names(names, wildcards);
      if (place && accept(*place)) return true;
    }
    return std::ranges::any_of(partial_names_, [&](size_t place) {
      return entry_matches(place, names, character_length) && accept(place);
    });
  }

 private:
  // Looks the names up with `*` in place of those whose bit is set in `wildcards`.
  std::optional<size_t> find_whole_names(Names names, unsigned wildcards) const;
  bool entry_matches(size_t place, Names names, CharacterLength character_length) const;

  std::vector<Entry> entries_;
  // Each key is the names with a NUL after each; `*` is the empty name.
  std::unordered_map<std::string, size_t, StringHash, std::equal_to<>> whole_names_;
  std::vector<size_t> partial_names_;
};

}  // namespace wal2json
