#pragma once

// Keeps the pins of one consumer. A pin ties a name to a table or a column, so that the lists go on
// matching it by that name after a rename. See name_guard.h.

#include "plugin/server/server.h"

#include "plugin/server/hash_table.h"
#include "plugin/server/memory.h"
#include "wal2json/format/events.h"

namespace wal2json {

// The name of a column, or with an empty `column` that of a table.
struct FullName {
  TableName table;
  std::string_view column;

  bool operator==(const FullName&) const = default;
};

struct Pin {
  Oid table;
  AttrNumber column;  // 0 pins the table itself
  FullName name;
  bool is_reported = false;
  Pin* next = nullptr;  // of the same table and column

  // As an entry of `withheld-names`, in the current memory context.
  const char* entry() const;
};

class Pins {
 public:
  explicit Pins(MemoryContext context) : context_(context), tables_(context) {}

  // The names are copied.
  Pin& find_or_add(Oid table, AttrNumber column, const FullName& name);

  // The first of a chain, or null.
  const Pin* of(Oid table, AttrNumber column) const;

  bool empty() const { return tables_.size() == 0; }

  // Those that have any pin, in the current memory context.
  std::span<const Oid> tables();

  void forget(Oid table);
  void forget_all();

 private:
  struct Entry {
    Oid key;
    std::span<Pin*> chains;  // by the column's number
  };

  Pin*& chain_of(Oid table, AttrNumber column);

  MemoryContext context_;
  HashTable<Entry> tables_;
};

// A table's name and then those pinned to it, in the current memory context. `pins` may be null.
std::span<const TableName> names_of_table(Oid table, const TableName& current, const Pins* pins);

}  // namespace wal2json
