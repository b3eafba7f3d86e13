#pragma once

#include "plugin/server.h"

#include "wal2json/format/events.h"

// Reads the catalog as of the change being decoded, and never locks a user's table or index: a
// reader that waits for one can deadlock with the transaction that waits for the reader. Results
// are in the current memory context.
namespace wal2json {

// Close it with RelationClose.
Relation open_without_lock(Oid relation);

FormData_pg_type read_type(Oid type);
TableName read_table_name(Oid relation);
bool relation_exists(Oid relation);

// The table, then each partitioned table above it.
std::span<const Oid> read_lineage(Relation relation);

// The number that `attribute` has in `relation`, which is in the same partition tree.
AttrNumber same_attribute_in(Oid relation, const FormData_pg_attribute* attribute);

// Attribute numbers in index order, without INCLUDE columns.
struct Keys {
  std::span<const AttrNumber> identity;
  std::span<const AttrNumber> primary;
  bool primary_is_deferrable = false;
};
Keys read_keys(Relation relation);

// Calls `visit` with each row of a system catalog that has these leading values in `index`.
template <size_t kKeys, typename Visit>
void scan_catalog(Oid catalog, Oid index, std::array<std::pair<AttrNumber, Oid>, kKeys> values,
                  Visit visit) {
  std::array<ScanKeyData, kKeys> keys;
  for (size_t each = 0; each < kKeys; ++each) {
    ScanKeyInit(&keys[each], values[each].first, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(values[each].second));
  }
  Relation table = table_open(catalog, AccessShareLock);
  SysScanDesc scan = systable_beginscan(table, index, true, nullptr, kKeys, keys.data());
  while (HeapTuple row = systable_getnext(scan)) visit(row);
  systable_endscan(scan);
  table_close(table, AccessShareLock);
}

// The fixed-width columns of a catalog row.
template <typename Form>
const Form& fields_of(HeapTuple row) {
  return *reinterpret_cast<const Form*>(GETSTRUCT(row));
}

}  // namespace wal2json
