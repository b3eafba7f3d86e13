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
    kOther,  // a document of format 1, or a record of a later plugin's
  };

  enum class From : uint8_t { kStream, kCopy, kEngine };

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

  // Of a stale or a gone, and of a truncate that stands for a rewrite. Otherwise it is empty.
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

  // Another change's line has this one inside it, as a document of format 1 has its rows. So it is
  // only of use to keep track of tables, and a destination never gets it.
  bool is_nested = false;

  Table* table = nullptr;  // null if it is about none, or like a truncate may be about several
  Oid oid = 0;             // of a schema, a stale, a gone and the ends of a copy
  std::span<const Change> parts;  // of a truncate: one for each of its tables
};

// A change is valid only during the call.
using TakeChange = std::function<void(const Change&)>;

// The line of a stale or a gone. `json_name` is as in Table.
std::string notice_line(Change::Kind kind, std::string_view json_name, Oid oid,
                        std::string_view reason);

}  // namespace wal2json::command
