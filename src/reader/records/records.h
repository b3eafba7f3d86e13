#pragma once

// The plugin's output, line by line. Only a record's head is read here: what kind it is, and which
// table it is about. A row's table always has the latest description that came under its name.

#include <any>
#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "reader/base/text.h"

namespace wal2json::reader {

struct TableCounters {
  std::atomic<uint64_t> rows;
  std::atomic<uint64_t> bytes;
};

struct Table {
  std::string fields;  // that name it in a record: "schema":"public","table":"t"
  std::string schema;
  std::string name;

  // From its latest R record, in format 3.
  std::string description;  // that record, without the fields of its transaction
  Oid oid = 0;
  std::vector<std::string> columns;
  // The columns by which every change names its row, as JSON strings: the replica identity's
  // index, or under FULL the primary key. Empty if there are none.
  std::vector<std::string> key;

  std::any prepared;  // what the encoding has made of the description; an R record empties it
  TableCounters* counters = nullptr;

  std::string label() const { return concat(in_quotes(schema), ".", in_quotes(name)); }
};

enum class Action : uint8_t {
  kInsert,
  kUpdate,
  kDelete,
  kBegin,
  kCommit,
  kRelation,
  kTruncate,
  kMessage,
  kSnapshotStart,
  kSnapshotStop,
  kStale,
  kGone,
  kDocument,  // of format 1
  kOther,     // from a later plugin
};

struct Record {
  std::string_view text;
  Action action = Action::kOther;
  Table* table = nullptr;  // null if it is about none, or like a T record about several
  bool is_copied = false;  // it comes from a snapshot

  bool is_row() const { return action <= Action::kDelete; }
};

class RecordReader {
 public:
  Record read(std::string_view line);

  // The table that an object's "schema" and "table" name, or null.
  Table* table_in(std::string_view object);

  // Calls `take` with a T record of its own for each table in `truncate`.
  void split_truncate(const Record& truncate, const std::function<void(const Record&)>& take);

  void forget(const Table& table);

 private:
  std::map<std::string, Table, std::less<>> tables_;  // by their fields

  // Rows come in runs, whose records are alike up to the end of the table's name.
  std::string last_head_;
  Record last_row_;
};

// A "gone" or "stale" record of the command's own. `fields` are as in Table.
std::string make_notice(std::string_view action, std::string_view fields, Oid oid,
                        std::string_view reason);

// How one of the server's messages ends. Unless that is in the middle of a transaction, its
// position may be acknowledged.
enum class Ending : uint8_t { kInTransaction, kCommit, kLogicalMessage };
Ending ending_of(std::string_view message);

// What format 3's B record says, if a message starts with one.
std::optional<Lsn> commit_lsn_of(std::string_view message);
std::optional<std::chrono::system_clock::time_point> commit_time_of(std::string_view message);

}  // namespace wal2json::reader
