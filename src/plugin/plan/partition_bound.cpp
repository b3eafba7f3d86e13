#include "plugin/plan/partition_bound.h"

#include "plugin/server/catalog.h"
#include "plugin/values/expressions.h"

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

}  // namespace

std::optional<std::string_view> print_bound(Oid partition, const Plan& plan,
                                            WriterEnvironment& writers) {
  if (!may_show_bound(partition, plan)) return std::nullopt;
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(partition));
  bool absent = true;
  const Datum bound =
      row != nullptr ? SysCacheGetAttr(RELOID, row, Anum_pg_class_relpartbound, &absent) : 0;
  if (absent) return std::nullopt;
  return print_expression(TextDatumGetCString(bound), writers);
}

}  // namespace wal2json
