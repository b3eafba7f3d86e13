#pragma once

// The names of a table, of its columns, and of all that it inherits from.
//
// They are read past the server's caches, so any snapshot will do, and no cache is left with an
// entry of another moment. Results are in the current memory context.

#include "plugin/server/server.h"

#include "wal2json/format/events.h"

namespace wal2json {

struct NumberedColumn {
  AttrNumber number;
  std::string_view name;
  bool is_generated;
};

struct LineageMember {
  Oid oid;
  TableName name;
  bool is_partitioned;
  std::span<const NumberedColumn> columns;  // in order, without those that are dropped

  const NumberedColumn* find_column(std::string_view column) const;
};

// The table, then its ancestors by partitioning or INHERITS, the nearest first. It is empty unless
// that is a table which could be decoded. A null snapshot stands for the one in force.
std::span<const LineageMember> read_lineage(Oid table, Snapshot snapshot);

// Says that a generated column is computed from another column of its table.
struct Derivation {
  AttrNumber generated;
  AttrNumber source;
};

std::span<const Derivation> read_derivations(const LineageMember& table, Snapshot snapshot);

// The rest read the old versions of catalog rows, which the server keeps for as long as a slot may
// need them. They show all that has held at any moment since the transaction `since` began.

// As read_lineage, with a member for each name of each table, and a column for each of its names.
std::span<const LineageMember> read_past_lineage(Oid table, TransactionId since);

// Those of the table's columns that were generated, and are no longer.
std::span<const Derivation> read_past_derivations(const LineageMember& table, TransactionId since);

}  // namespace wal2json
