#pragma once

// The facts of a database's tables at one moment. Copies of it share the facts.

#include <set>

#include "command/sources/pgoutput/facts.h"

namespace wal2json::command::pgoutput {

class Catalog {
 public:
  const std::map<Oid, FactsPtr>& tables() const { return tables_; }

  // Each is null if there is no such table.
  const Facts* find(Oid table) const { return share(table).get(); }
  const FactsPtr& share(Oid table) const;

  // Null removes the table.
  void put(Oid table, FactsPtr facts);
  void put(Facts facts);

  // The table and, if it is a partition, the tables that it is a part of, the nearest first.
  std::vector<const Facts*> ancestry(const Facts& table) const;

  // The logged partitions that hold a partitioned table's rows, the oldest first.
  const std::vector<Oid>& leaves(Oid root) const;

 private:
  std::map<Oid, FactsPtr> tables_;
  mutable std::map<Oid, std::vector<Oid>> leaves_;
  mutable bool has_leaves_ = false;
};

}  // namespace wal2json::command::pgoutput
