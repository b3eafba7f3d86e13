#pragma once

// The SQL that reads facts. None of it locks a user's table, so no DDL can hold it up.

#include <set>
#include <string>

#include "command/pg/connection.h"
#include "wal2json/format/formats.h"

namespace wal2json::command::pgoutput {

inline constexpr Oid kFirstUserOid = 16384;

class CatalogQueries {
 public:
  CatalogQueries(const Connection& sql, const std::vector<std::string>& publications,
                 const FormatTraits& traits);

  // A row for each table, with `is_table`, its `oid`, its `stamp` and the `age` of that, and in
  // `facts` all but its details. Without `tables` it has them all. A row with a stamp for each of
  // the `types`, and one with the OID 0 for the publications.
  std::string stamps(const std::set<Oid>* tables, const std::set<Oid>& types) const;

  std::string publications() const;

  // Each table's `oid` and `facts`, without its types.
  std::string details(const std::set<Oid>& tables) const;

  // The `facts` of a column that has only a type.
  std::string column(Oid type, int32_t modifier) const;

  // The `facts` of those that are made of something, as one array.
  static std::string types(const std::set<Oid>& types);

  // Each table's `oid` and its Facts::changes.
  static std::string changes(const std::set<Oid>& tables);

  // The `lifts` of the tables that yield to schemas, or also to tables.
  static std::string lifts(bool counts_tables);

 private:
  std::string names_;
  std::string schemas_;
  std::string type_of_column_;
};

}  // namespace wal2json::command::pgoutput
