#pragma once

// Where changes go. A destination commits the checkpoint with them, atomically: after a crash it
// holds exactly the changes that were written before its last commit, and that commit's checkpoint.

#include <set>
#include <string>

#include "command/base/process.h"
#include "command/model/change.h"
#include "command/model/checkpoint.h"
#include "command/model/inspection.h"

namespace wal2json::command {

// All that the engine knows of a destination.
struct Abilities {
  // It keeps every change, and not only current rows. So it must get a stale table's changes too.
  bool keeps_history = true;

  // The checkpoint outlives the process, and what was written but not committed can be taken back.
  bool commits_checkpoint = true;

  // It may be committed in the middle of a source's transaction.
  bool commits_in_parts = false;

  // Recovering it ends any other process's writing there.
  bool fences_writers = false;

  // Its consumers go by a table's OID, and discard a table or a partition when its copy starts.
  bool has_copy_markers = true;

  // It can take one truncate of several tables.
  bool truncates_together = true;

  // Where a row is kept follows from its table's name and key, so a change of those needs a copy.
  bool places_by_name_and_key = false;

  // It has room for one row under each key, even in the middle of a transaction.
  bool needs_unique_keys = false;

  // How long it is worth waiting for more to commit, when the source has nothing at hand.
  Milliseconds between_commits = 100ms;
};

struct DiskFull : Error {
  explicit DiskFull(const std::string& message) : Error(kTransient, message) {}
};

// Something that a destination has found out about the rows that it holds of a table.
struct Finding {
  std::string json_name;  // as in Table

  // Why it cannot keep them right. Without one, they only need a new copy.
  std::optional<Error> refusal;

  Oid oid = 0;                     // where it is known, it counts in place of the name
  std::string reason = "columns";  // why they need that copy
};

// For the metrics, of a destination that is called.
struct CallCounters {
  std::atomic<bool> is_failing;
  std::atomic<uint64_t> failures;
};

struct Start {
  bool is_slot_new = false;  // so no consumer has anything from an earlier process
  bool takes_snapshots = false;
  const Checkpoint* checkpoint = nullptr;  // as the engine keeps it, until the next recovery

  // As the session's.
  std::function<bool(Oid)> is_only_parent;
  std::function<UnsentColumns(Oid)> unsent_columns;
};

class Destination {
 public:
  enum class Written : uint8_t {
    kAll,
    kTableIsStale,  // it has told its consumers that the change's table needs a copy
    kNothing,       // it needs the values that the update has left unchanged
  };

  explicit Destination(Abilities abilities) : abilities(abilities) {}
  virtual ~Destination() = default;

  // The checkpoint of a recent commit. Unlike recover(), this disturbs no other writer.
  virtual Entries peek() = 0;

  // Discards what was written since the last commit, and gives that commit's checkpoint. It comes
  // before the first write, and again after any error. Each table's schema is then sent anew.
  virtual Entries recover() = 0;

  // For a change of a whole table's copy, an error of the kind kTable refuses just that copy.
  virtual Written write(const Change& change) = 0;

  // With `is_last`, nothing may follow for long, so nothing is to be kept out of users' sight.
  virtual void commit(const Entries& changes, bool is_last) = 0;

  // What a user does to have it empty again, as a clause of a sentence.
  virtual std::string how_to_empty() const = 0;

  // Keeps a request to copy these tables again, for the process that writes here now or later.
  virtual void request_copies(const std::set<Oid>& tables) = 0;

  // The requests that are kept. The next commit forgets them.
  virtual std::set<Oid> take_requests() = 0;

  // A destination need not have the rest.

  // The tables whose rows recover() has found deleted, with what happened to each. The next commit
  // forgets that.
  virtual std::map<Oid, std::string> take_lost_tables(const Checkpoint&) { return {}; }

  // Why it could not now discard the rows that it holds of that table, as a copy needs.
  virtual std::optional<Error> refusal_of_copy(const Table&) { return std::nullopt; }

  // Gives whether it is ready for a copy of that whole table, or for the rest of one that has
  // begun. If not, work() gets it ready.
  virtual bool prepare_copy(const Table&, bool /*has_begun*/) { return true; }

  // Work of its own, which must not hold the stream up. Each call does a little of it, between two
  // transactions, and may write.
  virtual bool has_work() const { return false; }
  virtual void work() {}

  // Each is given once, unless what follows is not committed.
  virtual std::vector<Finding> take_findings() { return {}; }

  // Finishes what it has put off, just before a commit. Gives whether that has led to findings.
  virtual bool settle() { return false; }

  // For what the stream does not carry. These follow a commit: the first in a session, the one that
  // leaves no copy to make, and the last before a clean exit.
  virtual void before_copies() {}
  virtual void after_copies() {}
  virtual void before_exit(std::optional<Lsn> /*the end, if it has been reached*/) {}

  // For `check`. Has `tell` print what would be lost or would fail, and counts the errors.
  virtual int check(decltype(report) /*tell*/) { return 0; }

  // For `verify`, in a destination that keeps current rows.
  virtual std::unique_ptr<TableView> view(Oid /*table*/) { return nullptr; }
  virtual std::vector<ObjectDifference> compare_other_objects() { return {}; }

  // For `status`: why the latest attempt to hand changes on has failed, if it has.
  virtual std::string failure() { return ""; }

  // For `drop`: removes a state that is kept apart from the data. Gives whether there was one.
  virtual bool retire() { return false; }

  // After each recovery.
  virtual void note_start(const Start&) {}

  // Throws if another process is writing here. That can take some seconds to tell.
  virtual void check_for_other_writer() {}

  // Lets others see that it has a writer, during a long wait in which nothing is written.
  virtual void show_presence() {}

  // The source has nothing more at hand for now, or a chunk of a copy has ended.
  virtual void flush() {}

  // Whether it has a reason of its own to be committed at the next chance.
  virtual bool wants_commit() const { return false; }

  // Whether what was written is lost unless it is committed soon, even in part.
  virtual bool is_overdue() const { return false; }

  // How much of what was committed the server may forget.
  virtual Lsn acknowledgeable(Lsn committed) { return committed; }

  const Abilities abilities;
};

}  // namespace wal2json::command
