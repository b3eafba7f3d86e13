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

}  // namespace wal2json
