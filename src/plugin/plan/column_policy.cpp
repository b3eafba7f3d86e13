#include "plugin/plan/column_policy.h"

#include "plugin/server/catalog.h"

namespace wal2json {

ColumnPolicy::ColumnPolicy(const Filters& filters, std::span<const Oid> ancestry,
                           const Published& published)
    : filters_(filters), published_(published) {
  if (filters.filtered_columns.empty()) return;
  names_ = temporary_array<TableName>(ancestry.size());
  std::ranges::transform(ancestry, names_.begin(), read_table_name);
}

Treatment ColumnPolicy::treatment_of(const FormData_pg_attribute* attribute) const {
  if (attribute->attisdropped || is_virtual(attribute)) return Treatment::kAbsent;
  const auto withholds = [&](const TableName& name) {
    return filters_.withholds_column(name.schema, name.table, NameStr(attribute->attname));
  };
  if (std::ranges::any_of(names_, withholds)) return Treatment::kWithhold;
  if (published_.withheld != nullptr &&
      bms_is_member(same_attribute_in(published_.as, attribute), published_.withheld)) {
    return Treatment::kUnpublished;
  }
  return Treatment::kSend;
}

}  // namespace wal2json
