#include "command/destinations/log/state_files.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "command/base/checksum.h"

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

Json to_json(const std::string& value) {
  return value.empty() ? Json() : Json::parse(value);
}

std::string to_value(const Json& json) {
  return json.is_null() ? "" : json.dump();
}

Json to_object(const Entries& entries) {
  Json object = Json::object();
  for (const auto& [name, value] : entries) object[name] = to_json(value);
  return object;
}

Entries to_entries(const Json& object) {
  Entries entries;
  for (const auto& [name, value] : object.items()) entries[name] = to_value(value);
  return entries;
}

// A whole state takes several times its size as one Json. So the next three functions take it an
// entry at a time. This one gives the checksum of to_object(entries).
uint64_t checksum_of(const Entries& entries) {
  Checksum checksum;
  checksum.add("{");
  for (std::string_view comma; const auto& [name, value] : entries) {
    checksum.add(fmt::format("{}{}:{}", std::exchange(comma, ","), Json(name).dump(),
                             to_json(value).dump()));
  }
  checksum.add("}");
  return checksum.value();
}

// Gives none unless the text is an object.
Entries read_entries(std::string_view text) {
  using Event = Json::parse_event_t;
  Entries entries;
  std::string name;
  const auto keeps = [&](int depth, Event event, const Json& parsed) {
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
    if (event == Event::key) {
      name = parsed;
    } else {
      (entries[name] = to_value(parsed)).shrink_to_fit();
    }
    return event == Event::key;
  };
  if (!Json::parse(text, keeps, false).is_object()) entries.clear();
  return entries;
}

void write_entries(const File& file, const Entries& entries, uint64_t checksum) {
  constexpr size_t kBlockSize = size_t{64} << 10;
  std::string block = "{";
  for (const auto& [name, value] : entries) {
    const std::string object = Json::object({{name, to_json(value)}}).dump(1);
    block.append(object, 1, object.rfind('\n') - 1).push_back(',');
    if (block.size() < kBlockSize) continue;
    file.write(block);
    block.clear();
  }
  file.write(fmt::format("{}\n \"{}\": {}\n}}\n", block, kChecksum, checksum));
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
  StoredState stored{read_entries(state)};
  if (stored.entries.empty()) return std::nullopt;
  const auto claimed = stored.entries.extract(kChecksum);
  if (!claimed)
    return journal.value_or("").empty() ? std::optional(std::move(stored)) : std::nullopt;
  stored.size = state.size();
  stored.checksum = checksum_of(stored.entries);
  if (stored.checksum != parse_number(claimed.mapped())) return std::nullopt;
  const bool lacks_journal = !journal && stored.size > kSmallState;
  if (lacks_journal || !apply_journal(journal.value_or(""), stored)) return std::nullopt;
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
  state_.checksum = checksum_of(state_.entries);
  if (!journal_.is_in_place()) {
    journal_ = File(journal_.path(), O_WRONLY | O_CREAT | O_APPEND);
    journal_.share_like(model_);
  }
  const File file(folder_.path() + "state.json.new", O_WRONLY | O_CREAT | O_TRUNC);
  file.share_like(model_);
  write_entries(file, state_.entries, *state_.checksum);
  file.sync();
  move_file(file.path(), folder_.path() + "state.json");
  folder_.sync();
  state_.size = file.size();
  if (std::exchange(state_.journal_size, 0) == 0) return;
  journal_.cut(0);
  journal_.sync();
}

}  // namespace wal2json::command
