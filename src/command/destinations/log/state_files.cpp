#include "command/destinations/log/state_files.h"

#include <fcntl.h>
#include <xxhash.h>

#include <nlohmann/json.hpp>

namespace wal2json::command {
namespace {

using Json = nlohmann::json;

constexpr const char* kChecksum = "checksum";

// A state of up to this size is simply written whole, and so is always there for people to read.
constexpr uint64_t kSmallState = uint64_t{8} << 10;

uint64_t checksum_of(const Json& object) {
  const std::string text = object.dump();
  return XXH3_64bits(text.data(), text.size());
}

// Takes the member "checksum" out of an object, and gives it if it is right.
std::optional<uint64_t> take_checksum(Json& object) {
  if (!object.is_object() || !object.contains(kChecksum)) return std::nullopt;
  const Json found = object[kChecksum];
  object.erase(kChecksum);
  const uint64_t checksum = checksum_of(object);
  return found == checksum ? std::optional(checksum) : std::nullopt;
}

uint64_t add_checksum(Json& object) {
  const uint64_t checksum = checksum_of(object);
  object[kChecksum] = checksum;
  return checksum;
}

Json to_object(const Entries& entries) {
  Json object = Json::object();
  for (const auto& [name, value] : entries)
    object[name] = value.empty() ? Json() : Json::parse(value);
  return object;
}

Entries to_entries(const Json& object) {
  Entries entries;
  for (const auto& [name, value] : object.items())
    entries[name] = value.is_null() ? "" : value.dump();
  return entries;
}

// Each line names the checksum before it. So the lines of a journal that has been folded already do
// not count. Nor does a last line that a crash has torn, whose commit never returned.
bool apply_journal(std::string_view journal, StoredState& state) {
  while (!journal.empty()) {
    const size_t end = journal.find('\n');
    if (end == std::string_view::npos) return true;
    Json line = Json::parse(journal.substr(0, end), nullptr, false);
    journal.remove_prefix(end + 1);
    const std::optional<uint64_t> checksum = take_checksum(line);
    if (!checksum) return journal.empty();
    if (line["after"] != state.checksum.value_or(0)) return state.journal_size == 0;
    apply_changes(state.entries, to_entries(line["changes"]));
    state.checksum = checksum;
    state.journal_size += end + 1;
  }
  return true;
}

std::optional<std::string> text_of(const std::string& path) {
  if (!path_exists(path)) return std::nullopt;
  const File file(path, O_RDONLY);
  return file.read(0, file.size());
}

}  // namespace

// A state of version 1 has no checksum, and no journal.
std::optional<StoredState> parse_state(std::string_view state,
                                       std::optional<std::string_view> journal) {
  Json object = Json::parse(state, nullptr, false);
  if (!object.is_object() || object.empty()) return std::nullopt;
  const bool is_version_1 = !object.contains(kChecksum) && journal.value_or("").empty();
  if (is_version_1) return StoredState{to_entries(object)};
  StoredState stored{.size = state.size(), .checksum = take_checksum(object)};
  stored.entries = to_entries(object);
  const bool lacks_journal = !journal && stored.size > kSmallState;
  if (!stored.checksum || lacks_journal || !apply_journal(journal.value_or(""), stored))
    return std::nullopt;
  return stored;
}

// The journal is read first, since after a fold it is of no account.
std::optional<StoredState> read_state_in(const std::string& folder) {
  const std::optional<std::string> journal = text_of(folder + "state.journal");
  const std::optional<std::string> state = text_of(folder + "state.json");
  return state ? parse_state(*state, journal) : StoredState();
}

StateFiles::StateFiles(const File& folder, const File& model, StoredState state)
    : folder_(folder),
      model_(model),
      state_(std::move(state)),
      journal_(folder.path() + "state.journal", O_WRONLY | O_CREAT | O_APPEND) {
  journal_.share_like(model);
  journal_.cut(state_.journal_size);
}

void StateFiles::commit(const Entries& changes) {
  is_committed_ = false;
  apply_changes(state_.entries, changes);
  state_.size <= kSmallState ? fold() : append(changes);
  is_committed_ = true;
}

void StateFiles::restore_if_deleted() {
  if (!is_committed_ || state_.entries.empty()) return;
  if (!journal_.is_in_place() || !path_exists(folder_.path() + "state.json")) fold();
}

void StateFiles::append(const Entries& changes) {
  Json line{{"after", state_.checksum.value_or(0)}, {"changes", to_object(changes)}};
  const uint64_t checksum = add_checksum(line);
  const std::string text = line.dump() + "\n";
  if (state_.journal_size + text.size() > state_.size) return fold();
  journal_.write(text);
  journal_.sync();
  state_.checksum = checksum;
  state_.journal_size += text.size();
}

void StateFiles::fold() {
  Json object = to_object(state_.entries);
  state_.checksum = add_checksum(object);
  const std::string text = object.dump(1) + "\n";
  if (!journal_.is_in_place()) {
    journal_ = File(journal_.path(), O_WRONLY | O_CREAT | O_APPEND);
    journal_.share_like(model_);
  }
  const File file(folder_.path() + "state.json.new", O_WRONLY | O_CREAT | O_TRUNC);
  file.share_like(model_);
  file.write(text);
  file.sync();
  move_file(file.path(), folder_.path() + "state.json");
  folder_.sync();
  state_.size = text.size();
  if (std::exchange(state_.journal_size, 0) == 0) return;
  journal_.cut(0);
  journal_.sync();
}

}  // namespace wal2json::command
