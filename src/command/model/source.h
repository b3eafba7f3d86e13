#pragma once

// Where changes come from: a slot that is followed, and copies of tables. Both are received as
// bytes on other threads, and become changes only when the engine is about to write them.

#include <exception>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "command/base/process.h"
#include "command/model/checkpoint.h"
#include "command/model/records.h"

namespace wal2json::command {

// The source cannot go on where the destination ends. The engine adds how to start over.
struct Gap : Error {
  explicit Gap(const std::string& message, std::string first_step = "")
      : Error(kPermanent, message, std::move(first_step)) {}

  std::string alternative;  // to starting over, as a sentence
};

// One message of a slot's.
struct Batch {
  enum class Kind : uint8_t {
    kUnfinished,  // changes, of a transaction that has more to come
    kCommitted,   // changes, up to the end of a transaction
    kStandalone,  // a logical message that is in no transaction
    kHeartbeat,   // all that was committed before `position` has been sent
    kUrgent,      // likewise, and the server waits for that to be acknowledged
    kFailure,
  };

  bool has_changes() const { return kind <= Kind::kStandalone; }

  Kind kind = Kind::kUnfinished;
  Lsn position = 0;
  ServerTime sent_at = 0;
  std::string_view bytes;
  std::unique_ptr<char, void (*)(void*)> memory{nullptr, nullptr};  // which holds the bytes
  std::exception_ptr failure;
};

class ChangeStream {
 public:
  virtual ~ChangeStream() = default;

  // All that has come, or nothing after the timeout.
  virtual std::vector<Batch> receive(Milliseconds timeout) = 0;

  // Has the current or the next receive() return at once. Any thread may call it.
  virtual void wake() = 0;

  // The begin that a batch starts with, if it does.
  virtual std::optional<Change> begin_of(const Batch& batch) const = 0;

  virtual void read(const Batch& batch, const TakeChange& take) = 0;
  virtual void acknowledge(Lsn position) = 0;

  // For a stream that tells of tables later than their changes. Once it has got to the position at
  // which it is to end, this gives whether it has told all that happened before.
  virtual void expect_end(Lsn /*position*/) {}
  virtual bool has_told_all() { return true; }
};

// A table that holds rows, or a partitioned table that has no partitions.
struct SelectedTable {
  bool is_whole() const { return oid == sent_as; }

  Oid oid = 0;
  std::string label;  // as in SQL
  uint64_t estimated_rows = 0;
  std::vector<std::string> columns;
  std::string row_filter;

  // It has no partition left, so the source cannot tell whether it is selected.
  bool is_empty_root = false;

  // Itself, or the ancestor under whose name its rows go.
  Oid sent_as = 0;
  std::string label_sent_as;
  TableName name_sent_as;
};

// What has happened to the tracked tables since the checkpoint was stored.
struct TableNews {
  std::set<Oid> streamed;               // newly tracked, and the stream has had all their rows
  std::map<Oid, std::string> outdated;  // with the cause
  bool is_slot_new = false;
};

// One connection to the source, which lasts until the first error. It keeps its own parts of the
// checkpoint up to date, which are all but the position and the tables' states.
class Session {
 public:
  struct Traits {
    bool sends_schema_changes =
        true;  // the stream has schemas, and says when a table is stale or gone
    bool leaves_new_tables_to_stream = false;  // one that was created since is not to be copied
    bool watches_catalog = false;  // so another run may say at other places what is stale or gone
  };

  virtual ~Session() = default;

  // The first call. It throws a Gap unless the server can go on exactly at the checkpoint. Making
  // a slot can take long, and `while_waiting` is called again and again meanwhile.
  virtual TableNews resume(const std::function<void()>& while_waiting) = 0;
  virtual Traits traits() const = 0;

  // A position that is past all that has been committed, and that the stream gets to at once.
  virtual Lsn now() = 0;

  virtual Snapshot snapshot() = 0;
  virtual std::vector<SelectedTable> tables() = 0;

  // Whether it is partitioned, and its partitions' rows go under their own names.
  virtual bool is_only_parent(Oid table) = 0;

  // As the source has them today.
  virtual UnsentColumns unsent_columns(Oid /*table*/) { return {}; }

  // The selected tables that hold rows, and whose copies would fail.
  virtual std::map<Oid, Error> unreadable_tables() = 0;

  // Gives the schemas of those tables as they are now, but for one that cannot be read at once.
  virtual void describe(const std::vector<Oid>& tables, const TakeChange& take) = 0;

  // `wake` is called, on another thread, when there is a chunk to receive or a job is idle.
  virtual std::unique_ptr<CopyStream> copy(const CopySettings& settings,
                                           std::function<void()> wake) = 0;

  // Starts at the checkpoint's position.
  virtual std::unique_ptr<ChangeStream> follow() = 0;

  virtual Records& records() = 0;
  virtual void before_commit() = 0;
};

// A look at the source under a checkpoint's options, beside the process that follows the slot.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual Lsn now() = 0;
  virtual std::vector<SelectedTable> tables() = 0;

  // Whether a process is following the slot.
  virtual bool is_followed() = 0;

  // Gives a table's schema and all its rows as of one moment, which sees every change of that table
  // that has been streamed. `with_unsent` adds its UnsentColumns. An error about just that table
  // is of the kind kTable.
  virtual void scan(Oid table, bool with_unsent, const TakeChange& take) = 0;

  // Whether the process that committed this checkpoint has yet to notice that the table is stale.
  virtual bool has_news_for(const Checkpoint& /*stored*/, Oid /*table*/) { return false; }

  // What the slot has after start(). Acknowledging it does not move the slot.
  virtual ChangeStream& changes() = 0;
  virtual Lsn start() const = 0;
};

class Source {
 public:
  virtual ~Source() = default;

  virtual const std::string& database() const = 0;

  // Throws if the options are wrong, the destination is another stream's, or the slot is in use.
  // Recovering a destination can fence its writer, so this comes first. Gives whether it has ruled
  // out any such writer, which it cannot if that may be reading another server or slot.
  virtual bool check(const Entries& stored) = 0;

  // For `check`: has `tell` print all that is wrong with the options and the server's setup.
  struct Examination {
    int errors = 0;
    size_t tables = 0;  // that the options select
  };
  virtual Examination examine(const Checkpoint& checkpoint, Tell tell) = 0;

  // Throws a transient error while another process uses the slot.
  virtual void check_slot_is_free() = 0;

  // `checkpoint` has been read from `stored`. Both must outlive the session, which may read
  // `stored` only until it has resumed.
  virtual std::unique_ptr<Session> connect(Checkpoint& checkpoint, const Entries& stored) = 0;

  virtual std::unique_ptr<Observer> observe(const Checkpoint& checkpoint) = 0;

  // Removes what this process has made on the server, after its first start was refused.
  virtual void undo_creation() = 0;
};

}  // namespace wal2json::command
