#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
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

// Patterns of one length. Matching allocates nothing, and its time grows only with the number of
// patterns that have a wildcard inside a name.
class PatternSet {
 public:
  void add(QualifiedPattern pattern);
  bool empty() const { return whole_names_.empty() && partial_names_.empty(); }
  bool matches(std::span<const std::string_view> names, CharacterLength character_length) const;

 private:
  bool matches_whole_names(std::span<const std::string_view> names) const;

  // Each key is the names with a NUL after each; `*` is the empty name.
  StringSet whole_names_;
  std::vector<QualifiedPattern> partial_names_;
};

}  // namespace wal2json
