#pragma once

// One thing that happened in the source. It keeps the line that the source wrote for it, so passing
// it on costs nothing, and its fields and cells are parsed from that line only when asked for.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "command/model/table.h"

namespace wal2json::command {

// One column of one row.
struct Cell {
  enum class Kind : uint8_t {
    kValue,
    kNull,
    kUnchanged,  // an update left it as it was, and the WAL does not have it
    kOmitted,    // it is over max-value-size, or is outside the key in a row that is only a key
  };

  bool is_sent() const { return kind <= Kind::kNull; }

  Kind kind = Kind::kOmitted;
  bool is_exact_text = false;  // `json` is a string that has a json value's text
  std::string_view json;       // as format 3 writes it; empty unless it is sent
};

struct Row {
  enum class Kind : uint8_t { kNone, kKey, kWhole };

  Kind kind = Kind::kNone;
  std::vector<Cell> cells;  // one for each of the table's columns
};

// A row whose cells have not been parsed. Finding one costs the same however many follow it.
class RowText {
 public:
  explicit RowText(std::string_view text = {}) : text_(text) {}

  bool exists() const { return !text_.empty(); }

  // As Cell::json.
  std::string_view value_of(const Column& column) const;

 private:
  std::string_view text_;
};

struct Change {
  enum class Kind : uint8_t {
    kInsert,
    kUpdate,
    kDelete,
    kBegin,
    kCommit,
    kSchema,  // `table` has a new schema, or the same one again
    kTruncate,
    kMessage,  // of pg_logical_emit_message
    kCopyStart,
    kCopyStop,
    kStale,  // the table must be copied again
    kGone,   // the table has left the stream
    kOther,  // a document of format 1, without any elements that have come on their own; or a
             // record of a later plugin's
  };

  enum class From : uint8_t {
    kStream,
    kLate,  // the stream, but it has waited for a piece and so is outside its transaction
    kCopy,
    kEngine,
  };

  bool is_row() const { return kind <= Kind::kDelete; }

  // The rest of these functions read format 3, which is what any destination that needs them gets.

  // Of an insert, an update or a delete. The rows keep their memory from one call to the next.
  void read_rows(Row& old_row, Row& new_row) const;
  RowText old_row() const;
  RowText new_row() const;
  bool has_unchanged_cells() const;

  // Its place in the WAL. That of a begin is the place of its commit.
  std::optional<Lsn> lsn() const;

  // Of a begin or a commit.
  uint64_t xid() const;
  std::chrono::sys_time<std::chrono::microseconds> commit_time() const;
  Lsn end_lsn() const;  // only of a commit

  // Of a truncate that stands for a rewrite, and in any format of a stale or a gone. Otherwise it
  // is empty.
  std::string reason() const;

  // Of a truncate with one table: whether it empties only one partition of that table.
  bool is_of_partition() const;

  // Of a message.
  bool is_transactional() const;
  std::string_view json_prefix() const;
  std::string content() const;

  Kind kind = Kind::kOther;
  From from = From::kStream;
  std::string_view line;

  // Formats 1 and 2 tell of tables in logical messages. This is the record in one, or else `line`.
  std::string_view record = line;

  // Its line is an element of a format 1 document, whose other parts follow as one change.
  bool is_element = false;

  // It is an update whose unchanged values have been looked for, so it must be taken as it is.
  bool is_completed = false;

  Table* table = nullptr;  // null if it is about none, or like a truncate may be about several

  // These are 0 where they are not known. Rows in the stream have them while tables may be copied,
  // and in format 3 always have the first and the last.
  Oid oid = 0;               // of the table
  Oid leaf = 0;              // of the partition that it is about, or else the table's again
  uint32_t transaction = 0;  // its xid, which news that a source has from the catalog lacks

  // The line that began a late change's transaction, or the piece that a copy's schema is of.
  std::string_view begin;

  std::span<const Change> parts;  // of a truncate: one for each of its tables
};

// A change is valid only during the call.
using TakeChange = std::function<void(const Change&)>;

// A change as a record of that action, without the members that start with those words. In
// format 1 the action is the member "kind".
std::string recast(const Change& change, std::string_view action,
                   std::initializer_list<std::string_view> left_out);

// An update in format 3 as a delete of its old row, and as an insert of its new one.
std::string as_delete(const Change& update);
std::string as_insert(const Change& update);

// The line of a stale or a gone. `json_name` is as in Table.
std::string notice_line(Change::Kind kind, std::string_view json_name, Oid oid,
                        std::string_view reason);

}  // namespace wal2json::command
