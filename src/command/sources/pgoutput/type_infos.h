#pragma once

// A table's types as format 3 describes them, under the plugin's limits.

#include "command/sources/pgoutput/facts.h"
#include "command/sources/pgoutput/memory.h"
#include "wal2json/format/table.h"

namespace wal2json::command::pgoutput {

class TypeInfos {
 public:
  explicit TypeInfos(const Facts& table) : table_(table) {}

  // Null for a plain type, and for one that is too large to describe. `name` has its modifier.
  const TypeInfo* to_send(Oid type, std::string_view name);

 private:
  struct Described {
    const TypeInfo* info = nullptr;
    uint64_t items = 0;
    int depth = 0;
  };

  Described describe(Oid type, std::string_view name);

  const Facts& table_;
  HeapArena arena_;
  std::map<std::pair<Oid, std::string_view>, Described> known_;
};

}  // namespace wal2json::command::pgoutput
