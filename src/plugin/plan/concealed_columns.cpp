#include "plugin/plan/concealed_columns.h"

#include "plugin/server/catalog.h"

namespace wal2json {
namespace {

void warn_of_exposure(const Plan& plan, const char* column, Treatment before) {
  ereport(WARNING,
          errmsg("column \"%s\" of table \"%s\".\"%s\" is no longer %s", column,
                 plan.own_name.schema.data(), plan.own_name.table.data(),
                 before == Treatment::kHash ? "hashed" : "withheld"),
          errdetail("The lists of columns go by names, and it or its table has another now."),
          errhint("Put its new name in %s.", before == Treatment::kHash
                                                 ? "\"hash-columns\""
                                                 : "\"filter-columns\", or its table's in "
                                                   "\"add-columns\""));
}

}  // namespace

void ConcealedColumns::compare(const Plan& plan, Relation table) {
  if (const Entry* entry = tables_.find(plan.relation)) {
    const size_t count = std::min(entry->treatments.size(), plan.treatments.size());
    for (size_t place = 0; place < count; ++place) {
      const Treatment before = entry->treatments[place];
      const Treatment now = plan.treatments[place];
      if (!is_concealed(before) || !is_sent(now) || now == before) continue;
      const auto* attribute = TupleDescAttr(RelationGetDescr(table), static_cast<int>(place));
      warn_of_exposure(plan, NameStr(attribute->attname), before);
    }
    forget(*entry);
  }
  if (std::ranges::any_of(plan.treatments, is_concealed)) remember(plan);
}

// Looking for dropped tables each time the entries have doubled keeps the work in proportion.
void ConcealedColumns::remember(const Plan& plan) {
  if (tables_.size() >= next_cleanup_size_) {
    tables_.for_each([this](const Entry& entry) {
      if (!relation_exists(entry.key)) forget(entry);
    });
    next_cleanup_size_ = std::max(next_cleanup_size_, 2 * tables_.size());
  }
  auto* copy = static_cast<Treatment*>(MemoryContextAlloc(context_, plan.treatments.size_bytes()));
  std::ranges::copy(plan.treatments, copy);
  tables_.find_or_add(plan.relation).treatments = {copy, plan.treatments.size()};
}

void ConcealedColumns::forget(const Entry& entry) {
  pfree(entry.treatments.data());
  tables_.remove(entry.key);
}

}  // namespace wal2json
