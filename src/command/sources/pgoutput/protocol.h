#pragma once

// pgoutput's messages, in version 1 of its protocol and with values as text. Whatever the bytes
// are, this reads none outside them. What it gives points into them, but for a Relation.

#include <string>
#include <variant>
#include <vector>

#include "command/base/error.h"
#include "command/base/text.h"
#include "command/sources/pgoutput/tuple.h"

namespace wal2json::command::pgoutput {

struct Begin {
  Lsn commit_lsn = 0;
  int64_t time = 0;
  uint32_t xid = 0;
};

struct Commit {
  Lsn end_lsn = 0;
};

// It follows the Begin of a transaction that was replayed from another server.
struct Origin {
  std::string_view name;
};

// A table as it was at the next row. It comes again after anything that may have altered it.
struct Relation {
  struct Column {
    std::string name;
    bool is_key = false;
    Oid type = 0;
    int32_t modifier = -1;
  };

  Oid oid = 0;
  std::string schema;
  std::string name;
  char identity = 'n';          // as pg_class has it
  std::vector<Column> columns;  // those that are published, in the table's order
};

// Its values are in the parser's two tuples.
struct RowChange {
  Action action = Action::kInsert;
  Oid table = 0;
};

struct Truncation {
  std::vector<Oid> tables;
  bool cascade = false;
  bool restart_identity = false;
};

struct LogicalMessage {
  bool is_transactional = false;
  Lsn lsn = 0;
  std::string_view prefix;
  std::string_view content;
};

// The first is a type's name, which the catalog tells better.
using Message = std::variant<std::monostate, Begin, Commit, Origin, Relation, RowChange, Truncation,
                             LogicalMessage>;

Error protocol_error(std::string_view problem);

// Throws that error.
Message parse_message(std::string_view bytes, Tuple& old_row, Tuple& new_row);

// These look at no more than they need.
bool is_commit(std::string_view bytes);
bool is_outside_transactions(std::string_view bytes);
std::optional<Begin> parse_begin(std::string_view bytes);

}  // namespace wal2json::command::pgoutput
