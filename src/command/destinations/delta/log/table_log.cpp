#include "command/destinations/delta/log/table_log.h"

#include <ranges>

#include "command/base/json.h"
#include "command/base/process.h"
#include "command/destinations/delta/log/deletion_vectors.h"
#include "command/destinations/delta/parquet/checkpoints.h"

namespace wal2json::command::delta {
namespace {

constexpr size_t kDigitsOfVersion = 20;
constexpr size_t kMostAskedForByName = 50;
constexpr const char* kLastCheckpoint = "_last_checkpoint";

// A busy table removes some files in each commit, and every reader would pay for a week of those.
// They are only of use to another engine's VACUUM.
constexpr size_t kMostRemovalsInCheckpoint = 1000;

std::string version_name(int64_t version, std::string_view ending = ".json") {
  return fmt::format("{:0{}}{}", version, kDigitsOfVersion, ending);
}

std::string checkpoint_name(int64_t version) {
  return version_name(version, ".checkpoint.parquet");
}

// -1 for an object that is of no version.
int64_t version_of(const StoredObject& object) {
  return static_cast<int64_t>(parse_number(object.name.substr(0, kDigitsOfVersion)).value_or(-1));
}

bool is_commit(const StoredObject& object) {
  return object.name == version_name(version_of(object));
}

// The files of the latest whole checkpoint. One in parts has their count in each name.
std::vector<StoredObject> latest_checkpoint(const std::vector<StoredObject>& objects,
                                            int64_t most) {
  std::vector<StoredObject> parts;
  for (const StoredObject& object : std::views::reverse(objects)) {
    const int64_t version = version_of(object);
    if (version > most || !object.name.starts_with(version_name(version, ".checkpoint."))) continue;
    if (object.name == checkpoint_name(version)) return {object};
    if (!parts.empty() && version_of(parts.front()) != version) parts.clear();
    parts.push_back(object);
    if (object.name.ends_with(fmt::format(".{:010}.{:010}.parquet", 1, parts.size()))) return parts;
  }
  return {};
}

bool changes_table(const Json& action, const TableVersion& table) {
  if (action.contains("metaData")) {
    const auto columns = [](const Json& metadata) {
      return Json::parse(metadata.value("schemaString", "null"));
    };
    return table.number < 0 || columns(action["metaData"]) != columns(Json::parse(table.metadata));
  }
  return std::ranges::any_of(action,
                             [](const Json& body) { return body.value("dataChange", false); });
}

void add_names(const Files& files, std::set<std::string>& names) {
  for (const auto& [path, file] : files) {
    names.insert(url_decoded(path));
    if (!file_of_vector(file->vector).empty()) names.insert(file_of_vector(file->vector));
  }
}

bool is_data_or_vector(const StoredObject& object) {
  return object.name.ends_with(".parquet") || object.name.starts_with("deletion_vector_");
}

// The latest removal of each file that the table no longer has, and then only the newest of those.
Actions tombstones(Actions removals, const Files& files) {
  const auto time = [](const Json& action) {
    return action["remove"].value("deletionTimestamp", Json(0));
  };
  std::ranges::stable_sort(removals, std::greater(), time);
  std::set<std::pair<std::string, std::string>> seen;
  for (const auto& [path, file] : files)
    seen.emplace(path, file->vector.empty() ? "null" : file->vector);
  Actions kept;
  for (Json& action : removals) {
    Json& remove = action["remove"];
    if (!seen.emplace(remove.at("path"), remove.value("deletionVector", Json()).dump()).second)
      continue;
    remove["dataChange"] = false;
    if (kept.size() < kMostRemovalsInCheckpoint) kept.push_back(std::move(action));
  }
  return kept;
}

}  // namespace

Error TableLog::damage() const {
  return {Error::kTable, store_.label(log_folder()) + " is damaged", "Delete the table's folder."};
}

// A week of commits makes a long list, so it starts at the last checkpoint if that will do.
std::vector<StoredObject> TableLog::recent_objects(int64_t most) const {
  const std::string hint = store_.get(log_folder() + kLastCheckpoint).value_or("");
  if (const auto version = parse_number(json::find(hint, "version"));
      version && std::cmp_less_equal(*version, most)) {
    auto objects = store_.list(log_folder(), version_name(static_cast<int64_t>(*version), ""));
    if (!latest_checkpoint(objects, most).empty()) return objects;
  }
  return store_.list(log_folder());
}

TableVersion TableLog::read(int64_t most, Actions* removals) const try {
  const std::vector<StoredObject> objects = recent_objects(most);
  TableVersion table;
  const auto take = [&](const Json& action) {
    table.apply(action);
    if (removals != nullptr && action.contains("remove")) removals->push_back(action);
  };
  for (const StoredObject& part : latest_checkpoint(objects, most)) {
    read_checkpoint(store_, log_folder() + part.name, part.size, take);
    table.number = version_of(part);
  }
  for (const StoredObject& object : objects) {
    if (!is_commit(object) || version_of(object) <= table.number || version_of(object) > most)
      continue;
    const std::optional<Actions> actions = actions_of(++table.number);
    if (!actions) throw damage();
    std::ranges::for_each(*actions, take);
  }
  if (table.number >= 0 && (table.metadata.empty() || table.protocol.empty())) throw damage();
  return table;
} catch (const Json::exception&) {
  throw damage();
}

std::optional<Actions> TableLog::actions_of(int64_t version) const {
  const std::optional<std::string> text = store_.get(log_folder() + version_name(version));
  if (!text) return std::nullopt;
  Actions actions;
  for (const auto part : std::views::split(*text, '\n')) {
    const std::string_view line = trim({part.begin(), part.end()});
    if (line.empty()) continue;
    if (!actions.emplace_back(Json::parse(line, nullptr, false)).is_object()) throw damage();
  }
  return actions;
}

bool TableLog::has(int64_t version) const {
  return store_.exists(log_folder() + version_name(version));
}

bool TableLog::has_checkpoint(int64_t version) const {
  return store_.exists(log_folder() + checkpoint_name(version));
}

bool TableLog::catch_up(TableVersion& table) const try {
  bool is_same = true;
  while (const std::optional<Actions> actions = actions_of(table.number + 1)) {
    for (const Json& action : *actions) {
      is_same &= !changes_table(action, table);
      table.apply(action);
    }
    ++table.number;
  }
  return is_same;
} catch (const Json::exception&) {
  throw damage();
}

bool TableLog::append(int64_t version, const Actions& actions) const {
  std::string text;
  for (const Json& action : actions) text.append(action.dump()) += '\n';
  return store_.create(log_folder() + version_name(version), text);
}

std::optional<int64_t> TableLog::publish(int64_t version, const Actions& actions) const {
  if (version > 0 && !has(version - 1) && !has_checkpoint(version - 1))
    return has(version) ? std::optional(version) : std::nullopt;
  const auto with_actions = [&](TableVersion table) {
    for (const Json& action : actions) table.apply(action);
    return table;
  };
  if (version == 0 && !has(0) && !has_files(store_, folder_, with_actions({}).files))
    return std::nullopt;
  if (append(version, actions)) return version;
  TableVersion theirs = read(version - 1);
  const TableVersion ours = with_actions(theirs);
  for (;;) {
    while (const std::optional<Actions> later = actions_of(theirs.number + 1)) {
      ++theirs.number;
      if (!later->empty() && later->front() == actions.front()) return theirs.number;
      for (const Json& action : *later) theirs.apply(action);
    }
    theirs.check_features();
    if (!theirs.is_ours() || !has_files(store_, folder_, ours.files)) return std::nullopt;
    Actions again;
    std::ranges::copy_if(actions, std::back_inserter(again), [](const Json& action) {
      return !action.contains("add") && !action.contains("remove") && !action.contains("metaData");
    });
    if (ours.metadata != theirs.metadata)
      again.push_back({{"metaData", Json::parse(ours.metadata)}});
    std::ranges::move(file_actions(theirs.files, ours.files, true), std::back_inserter(again));
    if (append(theirs.number + 1, again)) return theirs.number + 1;
  }
}

void TableLog::write_checkpoint(int64_t version) const {
  Actions removals;
  const TableVersion table = read(version, &removals);
  if (table.number != version) throw damage();
  Actions actions{{{"protocol", Json::parse(table.protocol)}},
                  {{"metaData", Json::parse(table.metadata)}}};
  for (const auto& [application, position] : table.transactions)
    actions.push_back({{"txn", position}});
  for (const auto& [path, file] : table.files) actions.push_back(file->as_add(false));
  std::ranges::move(tombstones(std::move(removals), table.files), std::back_inserter(actions));
  const bool is_new =
      store_.create(log_folder() + checkpoint_name(version), checkpoint_bytes(actions));
  const std::string hint = store_.get(log_folder() + kLastCheckpoint).value_or("");
  if (!is_new || parse_number(json::find(hint, "version")) > static_cast<uint64_t>(version)) return;
  store_.replace(log_folder() + kLastCheckpoint,
                 Json{{"version", version}, {"size", actions.size()}}.dump());
}

// A file that was written before the oldest version to stay, and is in neither that nor the latest,
// is in no version between them. That also covers what a killed writer has left.
void TableLog::vacuum(WallTime before, int64_t kept) const {
  const std::vector<StoredObject> objects = store_.list(log_folder());
  const StoredObject* oldest = nullptr;
  for (const StoredObject& object : objects) {
    if (is_commit(object) && object.modified < before && version_of(object) <= kept)
      oldest = &object;
  }
  if (oldest == nullptr) return;
  const int64_t first = version_of(*oldest);
  std::set<std::string> needed;
  add_names(read(first).files, needed);
  add_names(read().files, needed);
  for (const StoredObject& object : store_.list(folder_)) {
    const bool is_old = is_data_or_vector(object) && object.modified <= oldest->modified;
    if (is_old && !needed.contains(object.name) && !stop_requested())
      store_.remove(folder_ + object.name);
  }
  if (first == 0) return;
  if (!has_checkpoint(first)) write_checkpoint(first);
  for (const StoredObject& object : objects) {
    const bool is_draft = object.name.ends_with(".tmp") && object.modified < before;
    const bool is_replaced = version_of(object) >= 0 && version_of(object) < first;
    if ((is_draft || is_replaced) && !stop_requested()) store_.remove(log_folder() + object.name);
  }
}

// Whatever a kill leaves is still an empty table, since a checkpoint of that goes last.
void TableLog::remove_all(int64_t latest) const {
  for (const StoredObject& object : store_.list(folder_)) {
    if (is_data_or_vector(object)) store_.remove(folder_ + object.name);
  }
  if (latest >= 0 && !has_checkpoint(latest)) write_checkpoint(latest);
  store_.remove(log_folder() + kLastCheckpoint);
  for (const StoredObject& object : store_.list(log_folder())) {
    if (object.name != checkpoint_name(latest)) store_.remove(log_folder() + object.name);
  }
  if (latest >= 0) store_.remove(log_folder() + checkpoint_name(latest));
}

bool has_files(Store& store, const std::string& folder, const Files& files) {
  std::set<std::string> names;
  add_names(files, names);
  if (names.size() > kMostAskedForByName) {
    for (const StoredObject& object : store.list(folder)) names.erase(object.name);
  }
  return std::ranges::all_of(names,
                             [&](const std::string& name) { return store.exists(folder + name); });
}

}  // namespace wal2json::command::delta
