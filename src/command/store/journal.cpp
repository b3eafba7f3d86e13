#include "command/store/journal.h"

#include <ranges>

#include "command/base/error.h"
#include "command/base/json.h"

namespace wal2json::command {
namespace {

constexpr uint64_t kJournalVersion = 1;
constexpr uint64_t kCommitsBetweenWholeOnes = 32;
constexpr size_t kDigitsOfCommit = 20;

// A request to copy a table again is an empty object, whose name ends with the table's OID.
constexpr std::string_view kRequest = "recopy-";

std::string commit_name(uint64_t number) {
  return fmt::format("{:0{}}.json", number, kDigitsOfCommit);
}

std::string commit_key(uint64_t number) {
  return Journal::kFolder + commit_name(number);
}

// 0 for any other object.
uint64_t commit_number(const StoredObject& object) {
  const uint64_t number = parse_number(object.name.substr(0, kDigitsOfCommit)).value_or(0);
  return object.name == commit_name(number) ? number : 0;
}

// The id tells two writers' commits apart.
std::string commit_text(const Entries& entries, bool is_whole) {
  std::string members;
  for (const auto& [name, value] : entries) {
    add_item(members, fmt::format("{}:{}", json::quote(name), value.empty() ? "null" : value));
  }
  members = '{' + members + '}';
  return fmt::format(R"({{"version":{},"id":"{}","whole":{},"checksum":{},"entries":{}}})",
                     kJournalVersion, new_uuid(), is_whole, digest(members), members);
}

std::optional<Entries> entries_of_commit(std::string_view text) {
  if (parse_number(json::find(text, "version")) > kJournalVersion)
    throw Error(Error::kPermanent, "the destination was written by a later release of wal2json");
  const std::string_view object = json::find(text, "entries");
  if (parse_number(json::find(text, "checksum")) != digest(object)) return std::nullopt;
  Entries entries;
  json::Members members(object);
  for (json::Member member; members.next(member);) {
    entries[json::to_string(fmt::format(R"("{}")", member.name))] =
        member.value == "null" ? "" : member.value;
  }
  return entries;
}

}  // namespace

// A writer may remove the commits while they are read, but only after it has made a later one.
const Entries& Journal::read() {
  for (std::string last_seen;;) {
    std::vector<StoredObject> objects = store_.list(kFolder);
    if (std::ranges::count(objects, "state.json", &StoredObject::name) > 0) {
      throw Error(Error::kPermanent, store_.label() + " has files of JSON already",
                  "Give another destination.");
    }
    std::erase_if(objects, [](const StoredObject& object) { return commit_number(object) == 0; });
    if (!objects.empty()) whole_at_ = objects.front().modified;
    if (read_commits(objects)) return entries_;
    if (std::exchange(last_seen, objects.back().name) != last_seen) continue;
    throw Error(Error::kPermanent, fmt::format("the state in {} is damaged", store_.label(kFolder)),
                fmt::format("Put back what was there. To start over, {}, and run with --create.",
                            how_to_empty()));
  }
}

// Goes back from the last one, to one that has all entries or that has been read before.
bool Journal::read_commits(const std::vector<StoredObject>& objects) {
  const uint64_t latest = objects.empty() ? 0 : commit_number(objects.back());
  if (latest < number_) {
    entries_.clear();
    number_ = whole_ = 0;
  }
  Entries changes;
  uint64_t number = latest;
  for (; number > number_; --number) {
    const std::string text = store_.get(commit_key(number)).value_or("");
    std::optional<Entries> earlier = entries_of_commit(text);
    if (!earlier) return false;
    changes.merge(*earlier);
    if (json::find(text, "whole") != "true") continue;
    entries_.clear();
    whole_ = number;
    break;
  }
  apply_changes(entries_, changes);
  number_ = latest;
  return true;
}

void Journal::commit(Entries changes, bool ends_requests) {
  std::erase_if(changes, [&](const auto& change) {
    return change.second == (entries_.contains(change.first) ? entries_.at(change.first) : "");
  });
  if (!changes.empty())
    append(changes, number_ == 0 || number_ + 1 >= whole_ + kCommitsBetweenWholeOnes);
  if (!ends_requests) return;
  for (const std::string& name : std::exchange(taken_requests_, {})) store_.remove(kFolder + name);
}

// Whoever has taken the number may be dead, since S3 can finish a request after its sender was
// killed. So the loser starts again from that commit, if the slot is free.
//
// A writer that has been cut off for long can find its number free again. The one before is then
// gone too.
void Journal::append(const Entries& changes, bool is_whole) {
  const uint64_t number = number_ + 1;
  Entries all = is_whole ? entries_ : Entries();
  if (is_whole) apply_changes(all, changes);
  if (!store_.create(commit_key(number), commit_text(is_whole ? all : changes, is_whole))) {
    throw Error(Error::kTransient, "another wal2json is writing to " + store_.label());
  }
  if (number_ > 0 && !store_.exists(commit_key(number_))) {
    store_.remove(commit_key(number));
    throw Error(Error::kPermanent,
                fmt::format("the state in {} was deleted, or another wal2json is writing there",
                            store_.label(kFolder)));
  }
  apply_changes(entries_, changes);
  number_ = number;
  if (is_whole) remove_earlier_commits();
}

void Journal::forget_before(WallTime time) {
  if (whole_ < number_ && whole_at_ < time) append({}, true);
}

void Journal::remove_earlier_commits() {
  whole_ = number_;
  whole_at_ = wall_time();
  for (const StoredObject& object : store_.list(kFolder)) {
    const bool is_earlier = commit_number(object) != 0 && commit_number(object) < whole_;
    if (is_earlier || object.name.ends_with(".tmp")) store_.remove(kFolder + object.name);
  }
}

void Journal::request_copies(const std::set<Oid>& tables) {
  for (const Oid table : tables)
    store_.replace(fmt::format("{}{}{}", kFolder, kRequest, table), "");
}

std::set<Oid> Journal::take_requests() {
  std::set<Oid> tables;
  if (store_.is_remote() && Clock::now() < next_look_) return tables;
  next_look_ = Clock::now() + 5s;
  for (const StoredObject& object : store_.list(kFolder, std::string(kRequest))) {
    if (!object.name.starts_with(kRequest) || !taken_requests_.insert(object.name).second) continue;
    tables.insert(parse_number(object.name.substr(kRequest.size())).value_or(0));
  }
  return tables;
}

bool has_journal(const std::string& location) {
  return std::ranges::any_of(open_store(location)->list(Journal::kFolder), commit_number);
}

std::string Journal::how_to_empty() const {
  return fmt::format("move {} away", store_.label());
}

}  // namespace wal2json::command
