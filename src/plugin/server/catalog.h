#pragma once

// Reads the catalog, which during decoding is that of the change in hand. Results are in the
// current memory context.
//
// Nothing here locks a user's table or index: a consumer that waits for a lock can deadlock with a
// commit that waits for the consumer.

#include "plugin/server/server.h"

#include "wal2json/format/events.h"

namespace wal2json {

// Close it with RelationClose.
Relation open_without_lock(Oid relation);

// Opens a relation, and returns the result of `read` on it. The server has already loaded the
// relation of each decoded row, so this is far cheaper than a miss in the system caches.
template <typename Read>
auto with_relation(Oid relation, Read read) {
  Relation opened = open_without_lock(relation);
  auto result = read(opened);
  RelationClose(opened);
  return result;
}

inline bool is_partitioned(Relation relation) {
  return relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
}

std::span<Oid> to_array(const List* oids);

FormData_pg_type read_type(Oid type);
TableName read_table_name(Oid relation);
TableName name_of_table(Relation relation);
Oid schema_of(Oid relation);
bool relation_exists(Oid relation);
std::optional<FormData_pg_class> read_class(Oid relation, Snapshot snapshot = nullptr);
std::span<const Oid> read_search_path();

// Whether the WAL has the rows of a relation, or of its partitions, for decoding.
bool is_decoded_table(Oid relation);
bool can_be_decoded(const FormData_pg_class& row);  // or could be, if it were logged
std::span<const Oid> read_decoded_tables();

// All that a user might take for such a table: views and unlogged tables too.
std::span<const Oid> read_user_relations();

// The table, then each partitioned table above it. A partition counts until its detach is complete.
std::span<const Oid> read_ancestry(Oid table);
std::span<const Oid> read_ancestry(Relation table);

// The table, then its partitions at every level, each after its parent.
std::span<const Oid> read_tree(Oid table, Snapshot snapshot = nullptr);

// Whether `table` has every column of `ancestor`. Only a partition that is being detached can lack
// one, since its ancestors are altered without it.
bool has_columns_of(Oid table, Oid ancestor);

// The number that `attribute` has in `relation`, which is in the same partition tree.
AttrNumber same_attribute_in(Oid relation, const FormData_pg_attribute* attribute);

ReplicaIdentity replica_identity_of(Relation relation);

// Attribute numbers in index order, without INCLUDE columns.
struct Keys {
  std::span<const AttrNumber> identity;
  std::span<const AttrNumber> primary;
  bool primary_is_deferrable = false;
  std::span<const AttrNumber> unique;  // of an index that could be a primary key
  bool unique_is_deferrable = false;
  std::span<const Oid> unfinished;  // the unique indexes that are not valid yet
};
Keys read_keys(Relation relation);

// The columns that a partitioned table is split by, with 0 for an expression.
std::span<const AttrNumber> read_partition_key(Oid table);

// InvalidOid if the partitioned table has none.
Oid read_default_partition(Oid table);

// Copies of the rows of a system catalog that have these leading values in `index`: those that
// `snapshot` sees, if one is given.
using IndexValues = std::initializer_list<std::pair<AttrNumber, Oid>>;
List* copy_catalog_rows(Oid catalog, Oid index, IndexValues values, Snapshot snapshot = nullptr);

// Calls `visit` with each of those rows. The scan is over by then, since `visit` may read the
// catalog too: for a transaction in progress the server allows no scan inside another.
template <typename Visit>
void scan_catalog(Oid catalog, Oid index, IndexValues values, Visit visit,
                  Snapshot snapshot = nullptr) {
  List* rows = copy_catalog_rows(catalog, index, values, snapshot);
  for (int each = 0; each < list_length(rows); ++each) {
    visit(static_cast<HeapTuple>(list_nth(rows, each)));
  }
  list_free_deep(rows);
}

// The fixed-width columns of a catalog row.
template <typename Form>
const Form& fields_of(HeapTuple row) {
  return *reinterpret_cast<const Form*>(GETSTRUCT(row));
}

// Calls `visit` with each column of a table that is not dropped, in order.
template <typename Visit>
void scan_columns(Oid table, Visit visit, Snapshot snapshot = nullptr) {
  scan_catalog(
      AttributeRelationId, AttributeRelidNumIndexId, {{Anum_pg_attribute_attrelid, table}},
      [&](HeapTuple row) {
        const auto& attribute = fields_of<FormData_pg_attribute>(row);
        if (attribute.attnum > 0 && !attribute.attisdropped) visit(attribute);
      },
      snapshot);
}

}  // namespace wal2json
