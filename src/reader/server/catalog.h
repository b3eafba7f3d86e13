#pragma once

// What the server's catalog says of tables today, whichever the options select.

#include <map>
#include <set>
#include <string>

#include "reader/server/connection.h"

namespace wal2json::reader {

struct CatalogTable {
  // In the encoding of the format's records.
  std::string schema;
  std::string name;
  bool is_partitioned = false;

  // As in Table.
  std::string fields() const;
};

// Those of the tables that still exist.
std::map<Oid, CatalogTable> look_up_tables(Connection& sql, const std::set<Oid>& tables,
                                           int format_version);

// The tables, their partitions and the tables that inherit from them, at any depth.
std::set<Oid> with_descendants(Connection& sql, const std::set<Oid>& tables);

// Those of the tables that are partitioned, and have no partition that holds rows.
std::set<Oid> without_partitions(Connection& sql, const std::set<Oid>& tables);

// The column "oid" of each row.
std::set<Oid> oids_in(const Result& result);

}  // namespace wal2json::reader
