#include "plugin/plan/column_policy.h"

#include "plugin/server/catalog.h"

namespace wal2json {

Treatment listed_treatment(const Filters& filters, std::span<const TableName> names,
                           std::string_view column) {
  const auto is_in = [&](const PatternSet& list, size_t parts) {
    return !list.empty() && std::ranges::any_of(names, [&](const TableName& name) {
      const std::array full{name.schema, name.table, column};
      return list.matches(std::span(full).first(parts), filters.character_length);
    });
  };
  if (is_in(filters.filtered_columns, 3) ||
      (is_in(filters.tables_with_added_columns, 2) && !is_in(filters.added_columns, 3))) {
    return Treatment::kWithhold;
  }
  return is_in(filters.hashed_columns, 3) ? Treatment::kHash : Treatment::kSend;
}

ColumnPolicy::ColumnPolicy(const Filters& filters, std::span<const Oid> ancestry,
                           const Published& published)
    : filters_(filters), published_(published) {
  if (!filters.has_column_lists()) return;
  names_ = temporary_array<TableName>(ancestry.size());
  std::ranges::transform(ancestry, names_.begin(), read_table_name);
}

Treatment ColumnPolicy::treatment_of(const FormData_pg_attribute* attribute) const {
  if (attribute->attisdropped || is_virtual(attribute)) return Treatment::kAbsent;
  const Treatment listed = listed_treatment(filters_, names_, NameStr(attribute->attname));
  if (listed == Treatment::kWithhold) return listed;
  if (published_.withheld != nullptr &&
      bms_is_member(same_attribute_in(published_.as, attribute), published_.withheld)) {
    return Treatment::kUnpublished;
  }
  return listed;
}

}  // namespace wal2json
