#pragma once

// What the server's catalog says of tables today, whichever the options select.

#include <map>
#include <set>
#include <string>

#include "command/model/table.h"
#include "command/pg/connection.h"

namespace wal2json::command {

struct CatalogTable {
  TableName name;       // in the connection's encoding
  TableName sent_name;  // in that of the format's records
  bool is_partitioned = false;
  bool is_partition = false;
};

// Those of the tables that still exist.
std::map<Oid, CatalogTable> look_up_tables(Connection& sql, const std::set<Oid>& tables,
                                           int format_version);

// The tables that a transaction has to itself. Their creation may be in the stream already, and
// not yet in the catalog, as while a commit waits for a standby.
std::set<Oid> locked_tables(Connection& sql);

// The tables, their partitions and the tables that inherit from them, at any depth.
std::set<Oid> with_descendants(Connection& sql, const std::set<Oid>& tables);

// The partitions that hold a partitioned table's rows.
std::set<Oid> leaves_of(Connection& sql, Oid table);

// The partitioned tables that this one is a part of, the nearest first.
std::vector<Oid> ancestors_of(Connection& sql, Oid table);

// Those of the tables that are partitioned, and have no partition whose rows are in the WAL.
std::set<Oid> without_partitions(Connection& sql, const std::set<Oid>& tables);

// Fills in DataType::delimiter.
void look_up_delimiters(Connection& sql, TableSchema& schema);

// As SQL.
std::string oid_array(const std::set<Oid>& oids);

// The column "oid" of each row.
std::set<Oid> oids_in(const Result& result);

}  // namespace wal2json::command
