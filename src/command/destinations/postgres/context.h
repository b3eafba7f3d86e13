#pragma once

// What this destination's parts share from one recovery to the next.

#include "command/destinations/postgres/relation.h"
#include "command/destinations/postgres/source_catalog.h"

namespace wal2json::command::postgres {

struct Context {
  Context(Target& target, SourceCatalog& source, const Entries& stored)
      : target(target),
        source(source),
        tables(stored),
        types(stored),
        notes(Notes::read(stored)),
        brought(brought_in(stored)) {}

  // Does the work and changes the records, or does neither. It must not be nested.
  Rejection attempt(const std::function<void()>& work) {
    keep_records();
    Rejection rejection = target.attempt(work);
    if (rejection) {
      tables.undo();
      types.undo();
    }
    return rejection;
  }

  void keep_records() {
    for (const Oid table : tables.keep()) changed_tables.insert(table);
    has_changed_type |= !types.keep().empty();
  }

  // Whether --whole-schema has made the target's tables.
  bool owns_schema() const { return notes.restored != Notes::Schema::kNone; }

  // Whether it is partitioned, and its partitions' rows come under their own names.
  bool is_parent(const TargetTable& table) const {
    return table.is_partitioned && !is_by_root && table.rows == TargetTable::Rows::kNone &&
           !table.has_foreign_rows;
  }

  Target& target;
  SourceCatalog& source;
  RecordMap<TargetTable> tables;
  RecordMap<TargetType> types;
  Notes notes;
  std::set<std::string> brought;
  bool has_brought_more = false;

  bool takes_snapshots = true;
  Options options;          // the plugin's
  bool is_by_root = false;  // partitions' rows come under their root's name
  std::function<UnsentColumns(Oid)> unsent_columns;  // empty while there is no session to ask

  // They were altered together with a relative, which is right only if their own schemas follow.
  std::set<Oid> awaited;

  // What keep_records() has found, for whoever has made something of the records.
  std::set<Oid> changed_tables;
  bool has_changed_type = false;

  bool has_new_label = false;  // which cannot be used until it is committed
  std::set<Oid> new_tables;    // which may be partitions
};

}  // namespace wal2json::command::postgres
