#include "plugin/plan/column_policy.h"

#include "plugin/server/catalog.h"

namespace wal2json {

ColumnPolicy::ColumnPolicy(const PlanTools& tools, Oid table, const Published& published,
                           Dependencies& dependencies)
    : published_(published) {
  if (!tools.options.filters.has_column_lists()) return;
  const auto lineage =
      listed_.emplace(tools.options.filters, tools.pins(), table, nullptr).lineage();
  const auto tables = temporary_array<Oid>(lineage.size());
  std::ranges::transform(lineage, tables.begin(), &LineageMember::oid);
  if (!tables.empty()) dependencies.on_ancestry(tables);
}

Treatment ColumnPolicy::treatment_of(const FormData_pg_attribute* attribute) const {
  if (attribute->attisdropped || is_virtual(attribute)) return Treatment::kAbsent;
  const Treatment listed =
      listed_ ? listed_->treatment_of(NameStr(attribute->attname)) : Treatment::kSend;
  if (listed == Treatment::kWithhold) return listed;
  if (published_.withheld != nullptr &&
      bms_is_member(same_attribute_in(published_.as, attribute), published_.withheld)) {
    return Treatment::kUnpublished;
  }
  return listed;
}

}  // namespace wal2json
