#pragma once

// The Delta tables that readers see. A folder outlives the table that it shows, so its history goes
// on when another takes that name.

#include "command/destinations/delta/delta.h"
#include "command/destinations/delta/log/table_log.h"
#include "command/destinations/delta/records.h"
#include "command/store/journal.h"

namespace wal2json::command::delta {

class Folders {
 public:
  // Finishes the publications that a crash has cut short.
  Folders(Store& store, const Journal& journal, const DeltaSettings& settings);

  // 0 if it shows none.
  Oid table_in(const std::string& folder) const;

  // With what other engines have added.
  const TableVersion& look(const std::string& name);

  int64_t version_of(const std::string& folder) const {
    return folders_.at(folder).latest.value().number;
  }

  // Whether it had the rows that we left there, at the last look.
  bool is_intact(const std::string& folder) const;

  // The same as of now, but at little cost where nobody else has written.
  bool check_intact(const std::string& name);

  // Throws an error of the kind kTable unless we may write there.
  void check_writable(const std::string& folder);

  // These say what the next commit is to show. The first goes by the last look.
  void plan(const std::string& folder, Oid table, const Layout& layout, const Files& files,
            Lsn position);
  void plan_to_empty(const std::function<bool(const std::string& folder, Oid table)>& has_left,
                     Lsn position);
  bool is_planned(const std::string& folder) const { return plans_.contains(folder); }
  void forget_plans() { plans_.clear(); }

  // These go before and after the journal's commit. A folder that fails is no longer intact.
  void store_in(Entries& changes);
  void publish();

  // Commits files that have the same rows as those at the last look, unless another engine is
  // first.
  void rearrange(const std::string& name, const Files& files);

  // Deletes old files, in each folder once in a while. Gives when that is next due. A folder must
  // be spared while a file in it is waiting to be shown.
  Clock::time_point vacuum(const std::set<std::string>& spared, Clock::time_point deadline);

 private:
  struct Folder : FolderRecord {
    std::optional<TableVersion> latest;
    bool is_intact = true;
    Clock::time_point next_vacuum;
  };

  struct Plan {
    Oid table = 0;
    Publication publication;  // with no actions if it has those rows already
  };

  void publish(const std::string& name, const Publication& publication);
  void vacuum(const std::string& name);
  void note_commit(const std::string& name, int64_t version, const Actions& actions);

  Store& store_;
  const Journal& journal_;
  const Milliseconds retention_;
  std::map<std::string, Folder> folders_;
  std::map<std::string, Plan> plans_;
  std::set<std::string> changed_;  // since the journal's last commit
};

}  // namespace wal2json::command::delta
