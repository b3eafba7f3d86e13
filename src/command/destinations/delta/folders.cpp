#include "command/destinations/delta/folders.h"

namespace wal2json::command::delta {
namespace {

constexpr int64_t kVersionsBetweenCheckpoints = 10;

// For work that no table's rows depend on.
void attempt_or_warn(const std::function<void()>& work) try { work(); } catch (const Error& error) {
  if (error.kind != Error::kTable) throw;
  warn(error.what(), error.remedy);
}

}  // namespace

Folders::Folders(Store& store, const Journal& journal, const DeltaSettings& settings)
    : store_(store), journal_(journal), retention_(settings.retention) {
  for (const auto& [name, text] : entries_under(journal.entries(), FolderRecord::kEntry)) {
    folders_[name] = {FolderRecord::parse(text)};
  }
  for (const auto& [name, text] : entries_under(journal.entries(), Publication::kEntry)) {
    publish(name, Publication::parse(text));
  }
}

Oid Folders::table_in(const std::string& folder) const {
  return folders_.contains(folder) ? folders_.at(folder).table : 0;
}

const TableVersion& Folders::look(const std::string& name) {
  Folder& folder = folders_[name];
  const TableLog log(store_, name);
  const int64_t known = folder.latest ? folder.latest->number : folder.version;
  const bool was_intact = std::exchange(folder.is_intact, false);
  if (known < 0 || !log.has(known)) return folder.latest.emplace(log.read());
  const bool is_first_look = !folder.latest;
  if (is_first_look) folder.latest = log.read(known);
  folder.is_intact = log.catch_up(*folder.latest) && was_intact &&
                     (!is_first_look || has_files(store_, name, folder.latest->files));
  return *folder.latest;
}

bool Folders::is_intact(const std::string& folder) const {
  return folders_.contains(folder) && folders_.at(folder).is_intact;
}

bool Folders::check_intact(const std::string& name) try {
  const TableLog log(store_, name);
  const int64_t version = folders_[name].version;
  if (!log.has(version) || log.has(version + 1)) look(name);
  return is_intact(name);
} catch (const Error& error) {
  if (error.kind != Error::kTable) throw;
  return false;
}

void Folders::check_writable(const std::string& folder) {
  const TableVersion& latest = look(folder);
  if (!latest.is_ours()) {
    throw Error(Error::kTable, store_.label(folder) + " has someone else's Delta table",
                "Move that folder away.");
  }
  latest.check_features();
}

void Folders::plan(const std::string& folder, Oid table, const Layout& layout, const Files& files,
                   Lsn position) {
  const TableVersion& latest = folders_.at(folder).latest.value();
  Actions actions = table_actions(latest, layout, files, retention_);
  std::ranges::move(file_actions(latest.files, files, true), std::back_inserter(actions));
  if (!actions.empty())
    actions.insert(actions.begin(), {commit_info("WRITE"), position_action(position)});
  plans_[folder] = {table, {latest.number + (actions.empty() ? 0 : 1), std::move(actions)}};
}

// Readers find no rows there, and can still go back in time.
void Folders::plan_to_empty(const std::function<bool(const std::string&, Oid)>& has_left,
                            Lsn position) {
  for (const auto& entry : folders_) {
    const std::string& name = entry.first;
    if (entry.second.table == 0 || is_planned(name) || !has_left(name, entry.second.table))
      continue;
    Publication& publication = plans_[name].publication;
    publication.version = -1;
    attempt_or_warn([&] {
      check_writable(name);
      const TableVersion& latest = entry.second.latest.value();
      if (latest.number < 0) return;
      publication = {latest.number + 1, {commit_info("DELETE"), position_action(position)}};
      std::ranges::move(file_actions(latest.files, {}, true),
                        std::back_inserter(publication.actions));
    });
  }
}

void Folders::store_in(Entries& changes) {
  for (const auto& [name, text] : entries_under(journal_.entries(), Publication::kEntry)) {
    changes[fmt::format("{}{}", Publication::kEntry, name)] = "";
  }
  for (const auto& [name, plan] : plans_) {
    Folder& folder = folders_.at(name);
    static_cast<FolderRecord&>(folder) = {plan.table, plan.publication.version,
                                          plan.table == 0 ? wall_time() : WallTime()};
    folder.is_intact = true;
    changed_.insert(name);
    if (plan.publication.actions.empty()) continue;
    changes[fmt::format("{}{}", Publication::kEntry, name)] = plan.publication.json();
  }
  for (const std::string& name : std::exchange(changed_, {})) {
    const bool is_ours = folders_.contains(name) && folders_.at(name).version >= 0;
    changes[fmt::format("{}{}", FolderRecord::kEntry, name)] =
        is_ours ? folders_.at(name).json() : "";
  }
}

void Folders::publish() {
  for (const auto& [name, plan] : std::exchange(plans_, {})) {
    if (!plan.publication.actions.empty()) publish(name, plan.publication);
  }
}

void Folders::publish(const std::string& name, const Publication& publication) {
  std::optional<int64_t> version;
  attempt_or_warn(
      [&] { version = TableLog(store_, name).publish(publication.version, publication.actions); });
  Folder& folder = folders_.at(name);
  folder.is_intact = version.has_value();
  if (version != publication.version) folder.latest.reset();
  if (version) note_commit(name, *version, publication.actions);
}

void Folders::note_commit(const std::string& name, int64_t version, const Actions& actions) {
  Folder& folder = folders_.at(name);
  if (std::exchange(folder.version, version) != version) changed_.insert(name);
  if (!folder.latest) return;
  for (const Json& action : actions) folder.latest->apply(action);
  folder.latest->number = version;
  if (version > 0 && version % kVersionsBetweenCheckpoints == 0)
    attempt_or_warn([&] { TableLog(store_, name).write_checkpoint(version); });
}

void Folders::rearrange(const std::string& name, const Files& files) {
  const TableVersion& latest = folders_.at(name).latest.value();
  Actions actions = file_actions(latest.files, files, false);
  actions.insert(actions.begin(), commit_info("OPTIMIZE"));
  const int64_t version = latest.number + 1;
  if (TableLog(store_, name).append(version, actions)) note_commit(name, version, actions);
}

Clock::time_point Folders::vacuum(const std::set<std::string>& spared, Clock::time_point deadline) {
  Clock::time_point next = Clock::time_point::max();
  for (auto entry = folders_.begin(); entry != folders_.end();) {
    auto& [name, folder] = *entry++;
    if (folder.version < 0 || spared.contains(name)) continue;
    const bool is_due = folder.next_vacuum <= Clock::now() && Clock::now() < deadline;
    if (is_due)
      folder.next_vacuum = Clock::now() + std::clamp<Milliseconds>(retention_ / 4, 1s, 1h);
    next = std::min(next, folder.next_vacuum);
    if (is_due && !stop_requested()) vacuum(name);
  }
  return next;
}

// Recovery starts from the version that the journal has.
void Folders::vacuum(const std::string& name) {
  const Folder& folder = folders_.at(name);
  const TableLog log(store_, name);
  const WallTime before = wall_time() - retention_;
  const auto stored = journal_.entries().find(fmt::format("{}{}", FolderRecord::kEntry, name));
  if (stored == journal_.entries().end()) return;
  attempt_or_warn([&] {
    if (folder.table != 0 || folder.emptied_at >= before)
      return log.vacuum(before, FolderRecord::parse(stored->second).version);
    const TableVersion& latest = look(name);
    if (latest.is_ours() && latest.files.empty()) log.remove_all(latest.number);
    changed_.insert(name);
    folders_.erase(folders_.find(name));
  });
}

}  // namespace wal2json::command::delta
