#include "plugin/server/lineage.h"

#include "plugin/server/catalog.h"
#include "plugin/server/memory.h"

extern "C" {
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
}

namespace wal2json {
namespace {

std::string_view read_schema_name(Oid schema, Snapshot snapshot) {
  const char* name = "";
  const auto keep = [&](HeapTuple row) {
    name = pstrdup(NameStr(fields_of<FormData_pg_namespace>(row).nspname));
  };
  scan_catalog(NamespaceRelationId, NamespaceOidIndexId, {{Anum_pg_namespace_oid, schema}}, keep,
               snapshot);
  return name;
}

std::span<const NumberedColumn> read_numbered_columns(Oid table, Snapshot snapshot) {
  Vector<NumberedColumn> columns;
  const auto add = [&](const FormData_pg_attribute& column) {
    columns.push_back(
        {column.attnum, pstrdup(NameStr(column.attname)), column.attgenerated != '\0'});
  };
  scan_columns(table, add, snapshot);
  return columns.items();
}

// The column of `table` that a row of pg_depend stands for, or 0. From PostgreSQL 15 a generated
// column's expression depends on what it reads, and before that the column itself does.
AttrNumber dependent_column(const FormData_pg_depend& link, Oid table, Snapshot snapshot) {
  if (link.classid == RelationRelationId && link.objid == table) {
    return static_cast<AttrNumber>(link.objsubid);
  }
  AttrNumber column = InvalidAttrNumber;
  if (link.classid != AttrDefaultRelationId) return column;
  const auto keep = [&](HeapTuple row) {
    const auto& expression = fields_of<FormData_pg_attrdef>(row);
    if (expression.adrelid == table) column = expression.adnum;
  };
  scan_catalog(AttrDefaultRelationId, AttrDefaultOidIndexId, {{Anum_pg_attrdef_oid, link.objid}},
               keep, snapshot);
  return column;
}

}  // namespace

const NumberedColumn* LineageMember::find_column(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &NumberedColumn::name);
  return found != columns.end() ? &*found : nullptr;
}

std::span<const LineageMember> read_lineage(Oid table, Snapshot snapshot) {
  Vector<LineageMember> members;
  List* queue = lappend_oid(NIL, table);
  const auto add_parent = [&](HeapTuple row) {
    queue = list_append_unique_oid(queue, fields_of<FormData_pg_inherits>(row).inhparent);
  };
  for (int next = 0; next < list_length(queue); ++next) {
    const Oid oid = list_nth_oid(queue, next);
    const auto row = read_class(oid, snapshot);
    if (!row || (oid == table && !can_be_decoded(*row))) continue;
    members.push_back(
        {.oid = oid,
         .name = {read_schema_name(row->relnamespace, snapshot), pstrdup(NameStr(row->relname))},
         .is_partitioned = row->relkind == RELKIND_PARTITIONED_TABLE,
         .columns = read_numbered_columns(oid, snapshot)});
    scan_catalog(InheritsRelationId, InheritsRelidSeqnoIndexId, {{Anum_pg_inherits_inhrelid, oid}},
                 add_parent, snapshot);
  }
  return members.items();
}

std::span<const Derivation> read_derivations(const LineageMember& table, Snapshot snapshot) {
  if (std::ranges::none_of(table.columns, &NumberedColumn::is_generated)) return {};
  Vector<Derivation> derivations;
  const auto consider = [&](HeapTuple row) {
    const auto& link = fields_of<FormData_pg_depend>(row);
    if (link.refobjsubid <= 0) return;
    const AttrNumber column = dependent_column(link, table.oid, snapshot);
    if (column > 0 && column != link.refobjsubid) {
      derivations.push_back({column, static_cast<AttrNumber>(link.refobjsubid)});
    }
  };
  scan_catalog(
      DependRelationId, DependReferenceIndexId,
      {{Anum_pg_depend_refclassid, RelationRelationId}, {Anum_pg_depend_refobjid, table.oid}},
      consider, snapshot);
  return derivations.items();
}

}  // namespace wal2json
