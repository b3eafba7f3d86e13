#include "plugin/server/lineage.h"

#include "plugin/server/catalog.h"
#include "plugin/server/memory.h"

extern "C" {
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "utils/snapmgr.h"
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

NumberedColumn numbered(const FormData_pg_attribute& column) {
  return {column.attnum, pstrdup(NameStr(column.attname)), column.attgenerated != '\0'};
}

std::span<const NumberedColumn> read_numbered_columns(Oid table, Snapshot snapshot) {
  Vector<NumberedColumn> columns;
  const auto add = [&](const FormData_pg_attribute& column) {
    columns.push_back(numbered(column));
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

std::span<const Derivation> read_all_derivations(Oid table, Snapshot snapshot) {
  Vector<Derivation> derivations;
  const auto consider = [&](HeapTuple row) {
    const auto& link = fields_of<FormData_pg_depend>(row);
    if (link.refobjsubid <= 0) return;
    const AttrNumber column = dependent_column(link, table, snapshot);
    if (column > 0 && column != link.refobjsubid) {
      derivations.push_back({column, static_cast<AttrNumber>(link.refobjsubid)});
    }
  };
  scan_catalog(DependRelationId, DependReferenceIndexId,
               {{Anum_pg_depend_refclassid, RelationRelationId}, {Anum_pg_depend_refobjid, table}},
               consider, snapshot);
  return derivations.items();
}

bool has_held_since(HeapTupleHeader row, TransactionId since) {
  const bool was_committed =
      HeapTupleHeaderXminCommitted(row) ||
      (!HeapTupleHeaderXminInvalid(row) && TransactionIdDidCommit(HeapTupleHeaderGetRawXmin(row)));
  if (!was_committed) return false;
  if ((row->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMAX_LOCK_ONLY)) != 0) return true;
  const TransactionId end = HeapTupleHeaderGetUpdateXid(row);
  return TransactionIdFollowsOrEquals(end, since) || !TransactionIdDidCommit(end);
}

// Calls `visit` with the fields of each version of the rows that have `oid` in `column`.
template <typename Form, typename Visit>
void scan_past(Oid catalog, Oid index, AttrNumber column, Oid oid, TransactionId since,
               Visit visit) {
  const auto visit_if_held = [&](HeapTuple row) {
    if (has_held_since(row->t_data, since)) visit(fields_of<Form>(row));
  };
  scan_catalog(catalog, index, {{column, oid}}, visit_if_held, SnapshotAny);
}

std::span<const NumberedColumn> read_past_columns(Oid table, TransactionId since) {
  Vector<NumberedColumn> columns;
  const auto add = [&](const FormData_pg_attribute& column) {
    if (column.attnum > 0 && !column.attisdropped) columns.push_back(numbered(column));
  };
  scan_past<FormData_pg_attribute>(AttributeRelationId, AttributeRelidNumIndexId,
                                   Anum_pg_attribute_attrelid, table, since, add);
  return columns.items();
}

void add_past_members(Oid table, TransactionId since, Vector<LineageMember>& members) {
  const auto columns = read_past_columns(table, since);
  const auto add_version = [&](const FormData_pg_class& row) {
    const auto add_name = [&](const FormData_pg_namespace& schema) {
      const TableName name{pstrdup(NameStr(schema.nspname)), pstrdup(NameStr(row.relname))};
      const auto is_known = [&](const auto& each) {
        return each.oid == table && each.name == name;
      };
      if (std::ranges::any_of(members.items(), is_known)) return;
      members.push_back({table, name, row.relkind == RELKIND_PARTITIONED_TABLE, columns});
    };
    scan_past<FormData_pg_namespace>(NamespaceRelationId, NamespaceOidIndexId,
                                     Anum_pg_namespace_oid, row.relnamespace, since, add_name);
  };
  scan_past<FormData_pg_class>(RelationRelationId, ClassOidIndexId, Anum_pg_class_oid, table, since,
                               add_version);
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
  return read_all_derivations(table.oid, snapshot);
}

std::span<const LineageMember> read_past_lineage(Oid table, TransactionId since) {
  Vector<LineageMember> members;
  List* queue = lappend_oid(NIL, table);
  const auto add_parent = [&](const FormData_pg_inherits& link) {
    queue = list_append_unique_oid(queue, link.inhparent);
  };
  for (int next = 0; next < list_length(queue); ++next) {
    const Oid oid = list_nth_oid(queue, next);
    add_past_members(oid, since, members);
    scan_past<FormData_pg_inherits>(InheritsRelationId, InheritsRelidSeqnoIndexId,
                                    Anum_pg_inherits_inhrelid, oid, since, add_parent);
  }
  return members.items();
}

std::span<const Derivation> read_past_derivations(const LineageMember& table, TransactionId since) {
  Bitmapset* former = nullptr;
  for (const NumberedColumn& past : read_past_columns(table.oid, since)) {
    if (!past.is_generated) continue;
    const auto now = std::ranges::find(table.columns, past.number, &NumberedColumn::number);
    if (now != table.columns.end() && !now->is_generated) {
      former = bms_add_member(former, past.number);
    }
  }
  if (former == nullptr) return {};
  Vector<Derivation> derivations;
  for (const Derivation& derivation : read_all_derivations(table.oid, SnapshotAny)) {
    if (bms_is_member(derivation.generated, former)) derivations.push_back(derivation);
  }
  return derivations.items();
}

}  // namespace wal2json
