#pragma once

// Each table's topic, and whether consumers hold rows from it. Both are part of the state.

#include <map>
#include <set>
#include <string>

#include "command/encodings/encoding.h"

namespace wal2json::command::debezium {

struct Topic {
  std::string name;       // what follows the prefix and its dot
  bool has_rows = false;  // some were sent after the last truncate

  // The latest copy that a state of version 1 had: of which table, and where in the WAL it was
  // taken.
  Oid copied_table = 0;
  Lsn copied_at = 0;
};

class Topics {
 public:
  explicit Topics(Context& context);

  // It stays valid until the table is forgotten.
  const Topic& of(const Table& table);

  void set_has_rows(const Table& table, bool has_rows);
  void forget(const Table& table);

 private:
  void store(const Table& table, const Topic& topic);

  Entries& changes_;
  std::map<std::string, Topic> by_table_;  // by Table::json_name
  std::set<std::string> names_;
};

}  // namespace wal2json::command::debezium
