#include "wal2json/filter/treatment.h"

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

Treatment treatment_by_exclusion(const Filters& filters, const TableName& table,
                                 std::string_view column) {
  const std::array names{table.schema, table.table, column};
  if (filters.filtered_columns.matches(names, filters.character_length)) {
    return Treatment::kWithhold;
  }
  return filters.hashed_columns.matches(names, filters.character_length) ? Treatment::kHash
                                                                         : Treatment::kSend;
}

}  // namespace wal2json
