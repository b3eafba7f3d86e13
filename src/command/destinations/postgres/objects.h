#pragma once

// All that users have made in a database, under names that are the same in a copy of it.

#include <map>

#include "command/model/inspection.h"
#include "command/pg/connection.h"

namespace wal2json::command::postgres {

// As pg_dump knows an object: the OIDs of its catalog and of its row there.
using CatalogId = std::pair<Oid, Oid>;

struct DatabaseObject {
  std::string key() const { return kind + ' ' + name; }

  std::string kind;
  std::string name;
  std::string own_name;  // as in SQL
  std::string removal;   // the statement that drops it; empty for a table and its primary key
  bool is_compared = false;
  std::string definition;  // of those
};

// The session must have kValueSettings. Without `with_definitions` it waits for no table's lock.
std::map<CatalogId, DatabaseObject> list_objects(Connection& sql, bool with_definitions);

// What differs among those that are compared. A sequence's value counts unless it is still moving.
std::vector<ObjectDifference> compare_objects(Connection& source, Connection& target,
                                              bool is_followed);

}  // namespace wal2json::command::postgres
