#include "plugin/plan/partition_bound.h"

#include "plugin/server/catalog.h"
#include "plugin/values/expressions.h"

extern "C" {
#include "catalog/pg_am.h"
#include "catalog/pg_partitioned_table.h"
#include "commands/defrem.h"
}

namespace wal2json {
namespace {

bool is_kept_back(Treatment treatment) {
  return treatment != Treatment::kSend && treatment != Treatment::kAbsent;
}

// A bound is made of values of the columns that the ancestors are partitioned by.
bool may_show_bound(Oid partition, const Plan& plan) {
  if (std::ranges::none_of(plan.treatments, is_kept_back)) return true;
  for (const Oid ancestor : read_ancestry(partition).subspan(1)) {
    for (const AttrNumber column : read_partition_key(ancestor)) {
      if (column == InvalidAttrNumber) return false;  // an expression may read any column
      const AttrNumber own = get_attnum(plan.relation, get_attname(ancestor, column, false));
      if (own == InvalidAttrNumber || is_kept_back(plan.treatments[own - 1])) return false;
    }
  }
  return true;
}

// Null for a table that is no partition.
const char* read_bound(Oid partition) {
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(partition));
  bool absent = true;
  const Datum bound =
      row != nullptr ? SysCacheGetAttr(RELOID, row, Anum_pg_class_relpartbound, &absent) : 0;
  return absent ? nullptr : TextDatumGetCString(bound);
}

// The quoted names of the columns that a table is split by, if SQL's operators compare them as it
// does. Otherwise it is empty.
std::span<const char*> plain_key_of(Oid table) {
  HeapTuple row = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(table));
  if (row == nullptr) return {};
  const auto oids = [&](AttrNumber field) {
    bool absent = false;
    const Datum vector = SysCacheGetAttr(PARTRELID, row, field, &absent);
    return &reinterpret_cast<const oidvector*>(DatumGetPointer(vector))->values[0];
  };
  const auto columns = read_partition_key(table);
  const auto names = temporary_array<const char*>(columns.size());
  for (size_t place = 0; place < columns.size(); ++place) {
    if (columns[place] == InvalidAttrNumber) return {};
    Oid type = InvalidOid;
    int32 modifier = 0;
    Oid collation = InvalidOid;
    get_atttypetypmodcoll(table, columns[place], &type, &modifier, &collation);
    const bool is_plain =
        oids(Anum_pg_partitioned_table_partcollation)[place] == collation &&
        oids(Anum_pg_partitioned_table_partclass)[place] == GetDefaultOpClass(type, BTREE_AM_OID);
    if (!is_plain) return {};
    names[place] = quote_identifier(get_attname(table, columns[place], false));
  }
  return names;
}

void add_term(StringInfo list, const char* separator, const char* term) {
  appendStringInfo(list, "%s%s", list->len > 0 ? separator : "", term);
}

const char* list_condition(const char* column, const List* values, WriterEnvironment& writers) {
  StringInfo listed = makeStringInfo();
  bool has_null = false;
  for (int index = 0; index < list_length(values); ++index) {
    const auto* value = static_cast<const Const*>(list_nth(values, index));
    has_null |= value->constisnull;
    if (!value->constisnull) add_term(listed, ", ", print_expression(nodeToString(value), writers));
  }
  if (listed->len == 0) return psprintf("%s IS NULL", column);
  return psprintf("(%s %s %s IN (%s))", column, has_null ? "IS NULL OR" : "IS NOT NULL AND", column,
                  listed->data);
}

// One end of a range. From the first MINVALUE or MAXVALUE on, the columns do not count. `usual` and
// `past_maximum` are the operators without and with a MAXVALUE.
void add_range_end(StringInfo condition, std::span<const char*> columns, const List* end,
                   const char* usual, const char* past_maximum, WriterEnvironment& writers) {
  StringInfo names = makeStringInfo();
  StringInfo values = makeStringInfo();
  const char* sign = usual;
  for (int index = 0; index < list_length(end); ++index) {
    const auto* part = static_cast<const PartitionRangeDatum*>(list_nth(end, index));
    if (part->kind == PARTITION_RANGE_DATUM_MAXVALUE) sign = past_maximum;
    if (part->kind != PARTITION_RANGE_DATUM_VALUE) break;
    add_term(names, ", ", columns[static_cast<size_t>(index)]);
    add_term(values, ", ", print_expression(nodeToString(part->value), writers));
  }
  if (names->len == 0) return;
  add_term(condition, " AND ", psprintf("(%s) %s (%s)", names->data, sign, values->data));
}

// When a table gains a partition, the server does not refresh what other sessions have cached of
// the partitions below its default one. A session that inserts straight into one of those can go on
// putting rows of the new partition's range there, so that range does not tell which rows it has.
bool may_misplace_rows(Oid table) {
  const Oid default_partition = read_default_partition(table);
  return OidIsValid(default_partition) &&
         get_rel_relkind(default_partition) == RELKIND_PARTITIONED_TABLE;
}

bool add_level(StringInfo condition, Oid partition, Oid parent, WriterEnvironment& writers) {
  const char* stored = read_bound(partition);
  if (stored == nullptr) return false;
  const auto* bound = static_cast<const PartitionBoundSpec*>(stringToNode(stored));
  if (bound->is_default || bound->strategy == PARTITION_STRATEGY_HASH) return false;
  const auto columns = plain_key_of(parent);
  if (columns.empty() || may_misplace_rows(parent)) return false;
  if (bound->strategy == PARTITION_STRATEGY_LIST) {
    add_term(condition, " AND ", list_condition(columns.front(), bound->listdatums, writers));
    return true;
  }
  for (const char* column : columns)
    add_term(condition, " AND ", psprintf("%s IS NOT NULL", column));
  add_range_end(condition, columns, bound->lowerdatums, ">=", ">", writers);
  add_range_end(condition, columns, bound->upperdatums, "<", "<=", writers);
  return true;
}

}  // namespace

std::optional<std::string_view> print_bound(Oid partition, const Plan& plan,
                                            WriterEnvironment& writers) {
  const char* bound = may_show_bound(partition, plan) ? read_bound(partition) : nullptr;
  if (bound == nullptr) return std::nullopt;
  return print_expression(bound, writers);
}

std::optional<std::string_view> print_condition(const Plan& plan, WriterEnvironment& writers) {
  if (!may_show_bound(plan.relation, plan)) return std::nullopt;
  StringInfo condition = makeStringInfo();
  const auto ancestry = read_ancestry(plan.relation);
  for (size_t level = 0; level + 1 < ancestry.size() && ancestry[level] != plan.sent_as; ++level) {
    if (!add_level(condition, ancestry[level], ancestry[level + 1], writers)) return std::nullopt;
  }
  return condition->data;
}

}  // namespace wal2json
