#pragma once

// What emitters are given. All filtering is done by now: whatever is here is sent.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "wal2json/action.h"
#include "wal2json/format/table.h"
#include "wal2json/table_name.h"

namespace wal2json {

using Lsn = uint64_t;

struct Transaction {
  uint32_t xid = 0;
  uint32_t subxid = 0;  // of the current change, if a streamed subtransaction made it
  uint16_t origin = 0;
  bool in_progress = false;  // inside a streamed block, where the three below are not known yet
  Lsn commit_lsn = 0;
  Lsn end_lsn = 0;
  std::string_view timestamp;  // a JSON string
  bool is_snapshot = false;    // a stand-in for a snapshot's rows; its fields are sent as null
};

struct Cell {
  Value value;
  ColumnIndex column;
  bool is_null;
};

// Cells in column order. Columns may be missing.
using Row = std::span<const Cell>;

// How an UPDATE or DELETE says which row it was.
enum class Identity : uint8_t { kNone, kKey, kWholeRow };

// The same for all rows of a table.
struct RowIdentity {
  Identity kind = Identity::kNone;
  std::span<const ColumnIndex> key;  // in column order
  const char* why_none = nullptr;    // set if the table has an identity that cannot be used

  std::span<const ColumnIndex> primary_key;  // if all of it is sent
  bool primary_key_is_deferrable = false;    // so that two rows can share it for a while
};

// A value that is left out for its size.
struct Omitted {
  ColumnIndex column;
  uint32_t size;
};

struct Omissions {
  std::span<const Omitted> from_new_row;
  std::span<const Omitted> from_old_row;
};

struct Change {
  Action action = Action::kInsert;
  Identity identity = Identity::kNone;
  uint32_t ordinal = 0;  // among the changes of one WAL record
  Lsn lsn = 0;
  const Layout* layout = nullptr;
  Row new_row;
  Row old_row;                             // the identity
  std::span<const ColumnIndex> unchanged;  // columns that new_row lacks as unchanged
  std::span<const ColumnIndex> changed;    // for format 3's updates with a whole old row
  const Omissions* omissions = nullptr;

  // Follows the emitter's progress, so that an error can name the column.
  mutable const Cell* being_written = nullptr;

  bool has_new_row() const { return action != Action::kDelete; }

  [[gnu::always_inline]] void write(Buffer& out, const Cell& cell,
                                    const ValueWriter& writer) const {
    if (cell.is_null) {
      out.put("null");
    } else {
      being_written = &cell;
      writer.write(out, cell.value);
    }
  }
};

struct NamedTable {
  TableName name;
  uint32_t oid = 0;
};

// The consumer is to drop its copy of a table.
struct Gone {
  enum class Reason : uint8_t { kDropped, kUnlogged, kUnselected };

  Lsn lsn = 0;
  NamedTable table;
  Reason reason;
};

// A table's rows changed in a way that the stream does not show. The consumer is to copy it again.
struct Stale {
  enum class Reason : uint8_t {
    kSelected,
    kAttached,
    kDetached,
    kTruncated,
    kFilter,
    kValues,
    kRewrite,  // in a format that does not send a rewrite's rows
    kUnknown
  };

  Lsn lsn = 0;
  NamedTable table;
  Reason reason;
  std::optional<NamedTable> partition;        // set if only its rows changed
  std::optional<std::string_view> bound;      // of that, unless it would show what is withheld
  std::optional<std::string_view> condition;  // the same as SQL; only under mark-rows
};

struct TruncatedTable {
  TableName name;
  std::optional<TableName> root;  // set for a partition whose rows go under another name
  uint32_t ordinal = 0;           // among the tables of the WAL record
};

struct Truncate {
  Lsn lsn = 0;
  std::span<const TruncatedTable> tables;
  bool cascade = false;
  bool restart_identity = false;
  bool is_rewrite = false;  // every row follows as an insert
};

struct Message {
  Lsn lsn = 0;
  bool transactional = false;
  std::string_view prefix;
  std::string_view content;
  std::string_view text;  // as much of the content, from its start, as is valid text

  bool is_text() const { return text.size() == content.size(); }
};

}  // namespace wal2json
