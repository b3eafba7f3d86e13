#include "plugin/server/fingerprints.h"

#include "plugin/server/catalog.h"
#include "plugin/server/digest.h"
#include "plugin/server/versions.h"

extern "C" {
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
}

namespace wal2json {
namespace {

// A catalog with rows about a table, and the index and the column by which they are found.
struct RowsOfTable {
  Oid catalog;
  Oid index;
  AttrNumber column;
};

constexpr auto kRowsOfTable = std::to_array<RowsOfTable>({
    {RelationRelationId, ClassOidIndexId, Anum_pg_class_oid},
    {AttributeRelationId, AttributeRelidNumIndexId, Anum_pg_attribute_attrelid},
    {AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid},
    {ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid},
    {IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid},
    {InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid},
});

}  // namespace

uint64 fingerprint_of_schema_name(Oid schema) {
  const char* name = get_namespace_name(schema);
  return Digest().add(name != nullptr ? name : "").value();
}

uint64 fingerprint_of_search_path(Oid) {
  Digest digest;
  for (const Oid schema : read_search_path()) digest.add_bytes_of(schema);
  return digest.value();
}

// Any change to a row makes a new version of it, so no field can be overlooked. Only statistics are
// changed in place.
void add_version(Digest& digest, HeapTuple row) {
  digest.add_bytes_of(row->t_self).add_bytes_of(HeapTupleHeaderGetRawXmin(row->t_data));
}

uint64 fingerprint_of_table_in(Oid table, Snapshot snapshot) {
  Digest digest;
  for (const auto& [catalog, index, column] : kRowsOfTable) {
    scan_catalog(
        catalog, index, {{column, table}}, [&](HeapTuple row) { add_version(digest, row); },
        snapshot);
    if (digest.value() == 0) break;  // it has no row in pg_class
  }
  return digest.value();
}

uint64 fingerprint_of_table(Oid table) {
  return fingerprint_of_table_in(table, nullptr);
}

uint64 fingerprint_of_publishing(std::span<const Oid> ancestry, Snapshot snapshot) {
  Digest digest;
  const auto add = [&](HeapTuple row) { add_version(digest, row); };
  scan_catalog(PublicationRelationId, PublicationObjectIndexId, {}, add, snapshot);
  if (OidIsValid(kPublishedSchemas.catalog)) {
    scan_catalog(kPublishedSchemas.catalog, kPublishedSchemas.index, {}, add, snapshot);
  }
  for (const Oid table : ancestry) {
    if (const auto row = read_class(table, snapshot)) digest.add_bytes_of(row->relnamespace);
    scan_catalog(PublicationRelRelationId, PublicationRelPrrelidPrpubidIndexId,
                 {{Anum_pg_publication_rel_prrelid, table}}, add, snapshot);
  }
  return digest.value();
}

}  // namespace wal2json
