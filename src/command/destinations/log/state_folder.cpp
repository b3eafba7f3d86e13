#include "command/destinations/log/state_folder.h"

#include <sys/file.h>

namespace wal2json::command {

StateFolder::StateFolder(Traits traits, const std::string& path)
    : Sink(traits), store_(open_store(path)) {}

Entries StateFolder::peek() {
  return store_->top.empty() ? Entries() : journal_.read();
}

Entries StateFolder::recover() {
  if (store_->top.empty()) return {};
  if (!folder_) {
    File folder = File::folder(path());
    if (flock(folder.descriptor(), LOCK_EX | LOCK_NB) != 0)
      throw Error(Error::kTransient, "another wal2json is using the state in " + store_->label());
    folder_ = std::move(folder);
  }
  journal_.forget_taken_requests();
  return journal_.read();
}

void StateFolder::store(Entries changes, bool ends_requests) {
  if (!store_->top.empty()) journal_.commit(std::move(changes), ends_requests);
}

std::string StateFolder::how_to_empty() const {
  return fmt::format("delete {}", store_->label(Journal::kFolder));
}

void StateFolder::request_copies(const std::set<Oid>& tables) {
  journal_.request_copies(tables);
}

std::set<Oid> StateFolder::take_requests() {
  return store_->top.empty() ? std::set<Oid>() : journal_.take_requests();
}

bool StateFolder::retire() {
  const std::vector<StoredObject> objects = store_->list(Journal::kFolder);
  for (const StoredObject& object : objects) store_->remove(Journal::kFolder + object.name);
  return !objects.empty();
}

}  // namespace wal2json::command
