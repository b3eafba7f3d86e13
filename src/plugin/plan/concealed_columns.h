#pragma once

// Remembers which columns the lists have withheld or hashed, past the plans that said so, and warns
// when a rename lets one out.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/server/memory.h"

namespace wal2json {

class ConcealedColumns {
 public:
  explicit ConcealedColumns(MemoryContext context)
      : context_(context), tables_("wal2json concealed columns", context) {}

  // Takes each new plan of a table that is sent.
  void compare(const Plan& plan, Relation table);

 private:
  struct Entry {
    Oid key;
    std::span<Treatment> treatments;
  };

  void remember(const Plan& plan);
  void forget(const Entry& entry);

  MemoryContext context_;
  HashTable<Entry> tables_;
  size_t next_cleanup_size_ = 256;
};

}  // namespace wal2json
