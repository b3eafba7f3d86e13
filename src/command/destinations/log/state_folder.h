#pragma once

// The part of a sink that keeps the checkpoint in a folder, where its destination has no place for
// it.

#include "command/encodings/sink.h"
#include "command/store/files.h"
#include "command/store/journal.h"

namespace wal2json::command {

class StateFolder : public Sink {
 public:
  // With no path, the checkpoint lasts as long as the process.
  StateFolder(Traits traits, const std::string& path);

  Entries peek() override;
  Entries recover() override;
  std::string how_to_empty() const override;
  void request_copies(const std::set<Oid>& tables) override;
  std::set<Oid> take_requests() override;
  bool retire() override;

 protected:
  void store(Entries changes, bool ends_requests = true);  // as Journal::commit

  // Where other files may go. The path ends with a slash, and the folder is there after recover().
  std::string path() const { return fmt::format("{}/{}", store_->top, Journal::kFolder); }
  const File& folder() const { return folder_.value(); }

 private:
  const std::unique_ptr<Store> store_;
  Journal journal_{*store_};
  std::optional<File> folder_;  // it is locked
};

}  // namespace wal2json::command
