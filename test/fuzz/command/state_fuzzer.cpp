// A directory's state and journal. No fuzzer guesses a checksum, so each of the input's lines that
// is an object also becomes a commit in files that are made here.

#include <xxhash.h>

#include "command/destinations/log/state_files.h"
#include "targets.h"

namespace wal2json::command::fuzz {
namespace {

class History {
 public:
  void commit(Json changes) {
    changes.erase("checksum");
    Entries entries = commits.empty() ? Entries() : commits.back();
    for (const auto& [name, value] : changes.items()) {
      apply_changes(entries, {{name, value.is_null() ? "" : value.dump()}});
    }
    if (commits.empty()) {
      Json whole = Json::object();
      for (const auto& [name, value] : entries) whole[name] = changes[name];
      state = with_checksum(whole);
    } else {
      journal += with_checksum({{"after", checksum_}, {"changes", changes}});
    }
    commits.push_back(entries);
  }

  std::string state;
  std::string journal;
  std::vector<Entries> commits;  // what is held after each

 private:
  std::string with_checksum(Json object) {
    const std::string text = object.dump();
    object["checksum"] = checksum_ = XXH3_64bits(text.data(), text.size());
    return object.dump() + "\n";
  }

  uint64_t checksum_ = 0;
};

void check_torn(const History& history, uint64_t chance) {
  const std::string torn = history.journal.substr(0, chance % (history.journal.size() + 1));
  const std::optional<StoredState> stored = parse_state(history.state, torn);
  REQUIRE(stored && stored->entries == history.commits[std::ranges::count(torn, '\n')]);
  REQUIRE(stored->journal_size == torn.rfind('\n') + 1);
}

// Damage to the journal's end looks like a torn line, so the last commits may be missing.
void check_damaged(History history, uint64_t chance) {
  if (history.journal.empty()) return;
  const bool is_in_state = chance % 2 == 0;
  std::string& file = is_in_state ? history.state : history.journal;
  file[chance / 2 % file.size()] = static_cast<char>(chance >> 56);
  const std::optional<StoredState> stored = parse_state(history.state, history.journal);
  if (!stored) return;
  const auto earliest =
      history.commits.end() - std::min<size_t>(history.commits.size(), is_in_state ? 1 : 3);
  REQUIRE(std::find(earliest, history.commits.end(), stored->entries) != history.commits.end());
}

}  // namespace

void check_state(std::string_view input) {
  History history;
  for (const std::string_view line : split(input, '\n')) {
    const Json changes = Json::parse(line, nullptr, false);
    if (changes.is_object()) history.commit(changes);
  }
  if (parse_state(input, std::nullopt)) REQUIRE(Json::parse(input).is_object());
  if (history.commits.empty()) return;
  if (const auto stored = parse_state(history.state, input)) {
    REQUIRE(stored->journal_size > 0 || stored->entries == history.commits.front());
  }
  REQUIRE(parse_state(history.state, history.journal).value().entries == history.commits.back());
  check_torn(history, digest(input));
  check_damaged(history, digest(input));
}

}  // namespace wal2json::command::fuzz
