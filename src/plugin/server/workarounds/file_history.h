#pragma once

// Says how a table came by a new file, where no rows were decoded for it.
//
// Fault: the server tells a plugin nothing of that. It may have been CLUSTER or VACUUM FULL, which
// keep the rows, or a rewrite that left none. But a rewrite builds its file as a transient table,
// whose OID is the file's number, and the slot keeps that table's dead rows in pg_class.
// Majors: all.
// Test: test_a_new_file_with_no_rows_is_told_from_one_that_was_copied.

#include "plugin/server/server.h"

#include "plugin/server/catalog.h"
#include "plugin/server/workarounds/commit_views.h"

namespace wal2json {

enum class FileOrigin : uint8_t {
  kEmptyRewrite,
  kCopy,   // by CLUSTER or VACUUM FULL, which also forget the values of older rows in new columns
  kOther,  // TRUNCATE, or a move to another tablespace
};

template <typename Visit>
void for_each_version_of_class(Oid relation, Visit visit) {
  scan_catalog(RelationRelationId, ClassOidIndexId, {{Anum_pg_class_oid, relation}}, visit,
               SnapshotAny);
}

// Only a copy counts the pages of its transient table.
inline FileOrigin origin_of_file(Oid table, Oid file) {
  FileOrigin origin = FileOrigin::kOther;
  for_each_version_of_class(file, [&](HeapTuple row) {
    const auto& transient = fields_of<FormData_pg_class>(row);
    if (transient.relrewrite != table || transient.relfilenode != file) return;
    if (origin == FileOrigin::kOther) origin = FileOrigin::kEmptyRewrite;
    if (transient.relpages > 0) origin = FileOrigin::kCopy;
  });
  return origin;
}

// Whether this transaction gave a column from `first` on a value for older rows, which a copy of
// the file has since moved from the catalog into the rows.
inline bool has_forgotten_missing_value(Oid table, AttrNumber first, const CommitViews& commit) {
  bool has_forgotten = false;
  const auto visit = [&](HeapTuple row) {
    const auto& column = fields_of<FormData_pg_attribute>(row);
    if (column.attnum < first || !column.atthasmissing ||
        !commit.is_own(HeapTupleHeaderGetRawXmin(row->t_data))) {
      return;
    }
    HeapTuple now = SearchSysCacheCopyAttNum(table, column.attnum);
    has_forgotten |= now != nullptr && !fields_of<FormData_pg_attribute>(now).atthasmissing;
  };
  scan_catalog(AttributeRelationId, AttributeRelidNumIndexId, {{Anum_pg_attribute_attrelid, table}},
               visit, SnapshotAny);
  return has_forgotten;
}

// Whether the table was unlogged at some point of this transaction, and so could change unseen.
inline bool was_unlogged_within(Oid table, const CommitViews& commit) {
  bool was_unlogged = false;
  for_each_version_of_class(table, [&](HeapTuple row) {
    was_unlogged |= commit.is_own(HeapTupleHeaderGetRawXmin(row->t_data)) &&
                    fields_of<FormData_pg_class>(row).relpersistence == RELPERSISTENCE_UNLOGGED;
  });
  return was_unlogged;
}

}  // namespace wal2json
