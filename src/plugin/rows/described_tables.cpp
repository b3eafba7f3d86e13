#include "plugin/rows/described_tables.h"

#include "plugin/server/catalog.h"

namespace wal2json {

bool DescribedTables::look_up(const Plan& plan, const PlanCache& plans) {
  if (sent_.size() >= next_cleanup_size_) remove_dropped_tables(plans);
  const bool new_for_name = remember(plan.name_digest, plan);
  const bool new_for_oid = remember(plan.sent_as, plan);
  plan.described_in_version = version_;
  return new_for_name || new_for_oid;
}

bool DescribedTables::remember(uint64 key, const Plan& plan) {
  Entry& entry = sent_.find_or_add(key);
  if (entry.version >= remembered_since_) {
    if (entry.digest == plan.description_digest) return false;
    ++version_;  // another plan may be relying on the description that this one replaces
  }
  entry = {key, plan.description_digest, version_, plan.sent_as};
  return true;
}

// An invalidation does not say whether its table was dropped. Looking each time the number of
// entries has doubled keeps both the memory and the work in proportion to the tables that exist.
void DescribedTables::remove_dropped_tables(const PlanCache& plans) {
  constexpr size_t kFewEntries = 256;
  sent_.for_each([&](const Entry& entry) {
    if (!plans.has_plan_for(entry.relation) && !relation_exists(entry.relation)) forget(entry.key);
  });
  next_cleanup_size_ = std::max(kFewEntries, 2 * sent_.size());
}

}  // namespace wal2json
