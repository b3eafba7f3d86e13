#pragma once

// How the rows of a source's table go into a table of the target. It never changes, so the thread
// that applies rows can keep it.

#include "command/destinations/postgres/context.h"

namespace wal2json::command::postgres {

struct Mapping {
  // All of this is SQL.
  struct Column {
    std::string name;
    std::string type;
    std::string loose_type;
    std::string equals = "=";
    bool is_written = true;   // and not computed by the target
    bool is_settable = true;  // by UPDATE, which an identity may refuse
  };

  // Throws an Error of the kind kTable if the relation lacks a column.
  static Mapping of(Context& context, Oid table, const Relation& relation);

  // Whether no two rows share the key, even in the middle of a transaction.
  bool has_unique_key() const { return has_sure_key() && !schema.key_is_deferrable; }

  // Whether it has a key without NULLs.
  bool has_sure_key() const;

  TableSchema schema;
  std::string table;
  std::string alone;                       // as Relation::alone()
  std::vector<Column> columns;             // one for each of the schema's
  std::vector<std::string> extra_columns;  // those that only the target has, and does not compute

  // Unless it is empty, this query must find nothing, or else `remedy` says what to do.
  std::string guard;
  std::string remedy;
};

// Throws an Error of the kind kTable if writing to the table would fire a trigger.
void refuse_triggers(Target& target, const Mapping& mapping);

}  // namespace wal2json::command::postgres
