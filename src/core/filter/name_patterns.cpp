#include "wal2json/filter/name_patterns.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace wal2json {
namespace {

// Room for three names, even on a server built with four times the usual NAMEDATALEN.
constexpr size_t kLongestKey = size_t{3} * 256;

// Walks forward over a name. In encodings such as EUC_JP the end of one character and the start of
// the next can look like a third, so a run counts only where a character starts.
class NameCursor {
 public:
  NameCursor(std::string_view name, CharacterLength length) : name_(name), length_(length) {}

  // Moves to the first character that starts at or after `offset`, and says if it starts there.
  bool reach(size_t offset) {
    while (position_ < offset) position_ += static_cast<size_t>(length_(&name_[position_]));
    return position_ == offset;
  }

  // Moves past the next occurrence of `run`.
  bool pass(std::string_view run) {
    while (position_ <= name_.size()) {
      const void* found =
          memmem(name_.data() + position_, name_.size() - position_, run.data(), run.size());
      if (found == nullptr) return false;
      const auto offset = static_cast<size_t>(static_cast<const char*>(found) - name_.data());
      if (reach(offset)) return reach(offset + run.size());
    }
    return false;
  }

 private:
  std::string_view name_;
  CharacterLength length_;
  size_t position_ = 0;
};

}  // namespace

bool NamePattern::matches(std::string_view name, CharacterLength character_length) const {
  if (is_literal()) return name == runs.front();
  if (!name.starts_with(runs.front()) || !name.ends_with(runs.back())) return false;
  // The earliest place for each run leaves the most room for the rest, so there is no going back.
  NameCursor cursor(name, character_length);
  return std::all_of(runs.begin(), runs.end() - 1,
                     [&](const auto& run) { return cursor.pass(run); }) &&
         cursor.reach(name.size() - runs.back().size());
}

void PatternSet::add(Entry entry) {
  std::string key;
  bool whole = true;
  for (const NamePattern& name : entry.pattern) {
    if (name.is_literal() && name.runs.front().empty()) return;  // nothing has an empty name
    whole = whole && (name.is_literal() || name.is_any());
    key += name.runs.front();
    key += '\0';
  }
  if (!whole) {
    partial_names_.push_back(entries_.size());
  } else if (!whole_names_.emplace(std::move(key), entries_.size()).second) {
    return;
  }
  entries_.push_back(std::move(entry));
}

std::optional<size_t> PatternSet::find_whole_names(Names names, unsigned wildcards) const {
  std::array<char, kLongestKey> key;
  size_t size = 0;
  for (size_t index = 0; index < names.size(); ++index) {
    if ((wildcards >> index & 1) == 0) size += names[index].copy(&key[size], kLongestKey / 3 - 1);
    key[size++] = '\0';
  }
  const auto found = whole_names_.find(std::string_view(key.data(), size));
  return found != whole_names_.end() ? std::optional(found->second) : std::nullopt;
}

bool PatternSet::entry_matches(size_t place, Names names, CharacterLength character_length) const {
  return std::ranges::equal(entries_[place].pattern, names,
                            [&](const NamePattern& pattern, std::string_view name) {
                              return pattern.matches(name, character_length);
                            });
}

}  // namespace wal2json
