#include "command/destinations/delta/delta.h"

#include "command/destinations/delta/lake.h"
#include "command/destinations/delta/table_view.h"

namespace wal2json::command {
namespace delta {
namespace {

class DeltaDestination final : public Destination {
 public:
  explicit DeltaDestination(const DeltaSettings& settings)
      : Destination({.keeps_history = false, .between_commits = settings.file_age}),
        settings_(settings) {}

  Entries peek() override { return checkpoint_among(journal_.read()); }

  Entries recover() override {
    lake_.reset();
    journal_.forget_taken_requests();
    Entries entries = peek();
    lake_.emplace(*store_, journal_, settings_);
    return entries;
  }

  void note_start(const Start& start) override { lake().note_start(start); }

  std::map<Oid, std::string> take_lost_tables(const Checkpoint&) override {
    return lake().take_lost_tables();
  }

  Written write(const Change& change) override {
    lake().write(change);
    return Written::kAll;
  }

  bool settle() override { return lake().settle(); }
  void commit(const Entries& changes, bool is_last) override { lake().commit(changes, is_last); }
  bool wants_commit() const override { return lake_.value().wants_commit(); }
  std::vector<Finding> take_findings() override { return lake().take_findings(); }

  std::string how_to_empty() const override { return journal_.how_to_empty(); }
  void request_copies(const std::set<Oid>& tables) override { journal_.request_copies(tables); }
  std::set<Oid> take_requests() override { return journal_.take_requests(); }

  // `verify` asks again and again until the next commit comes.
  std::unique_ptr<TableView> view(Oid table) override {
    if (std::exchange(viewed_, table) == table && store_->is_remote()) pause_for(500ms);
    return view_table(*store_, journal_, table);
  }

 private:
  Lake& lake() { return lake_.value(); }

  const DeltaSettings settings_;
  const std::unique_ptr<Store> store_ = open_store(settings_.location);
  Journal journal_{*store_};
  std::optional<Lake> lake_;
  Oid viewed_ = 0;
};

}  // namespace
}  // namespace delta

Destination* wal2json_open_delta(const DeltaSettings& settings) {
  return new delta::DeltaDestination(settings);
}

}  // namespace wal2json::command
