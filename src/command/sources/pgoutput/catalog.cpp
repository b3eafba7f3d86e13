#include "command/sources/pgoutput/catalog.h"

#include <utility>

namespace wal2json::command::pgoutput {

const FactsPtr& Catalog::share(Oid table) const {
  static const FactsPtr kNone;
  const auto found = tables_.find(table);
  return found != tables_.end() ? found->second : kNone;
}

void Catalog::put(Oid table, FactsPtr facts) {
  const Facts* earlier = find(table);
  has_leaves_ &= earlier != nullptr && facts != nullptr && earlier->lineage == facts->lineage &&
                 earlier->is_logged == facts->is_logged;
  if (facts != nullptr) {
    tables_[table] = std::move(facts);
  } else {
    tables_.erase(table);
  }
}

void Catalog::put(Facts facts) {
  const Oid table = facts.oid;
  put(table, std::make_shared<const Facts>(std::move(facts)));
}

std::vector<const Facts*> Catalog::ancestry(const Facts& table) const {
  std::vector<const Facts*> ancestry{&table};
  for (const Oid oid : table.lineage) {
    if (const Facts* ancestor = find(oid); ancestor != nullptr && table.is_partition) {
      ancestry.push_back(ancestor);
    }
  }
  return ancestry;
}

const std::vector<Oid>& Catalog::leaves(Oid root) const {
  if (!std::exchange(has_leaves_, true)) {
    leaves_.clear();
    for (const auto& [oid, table] : tables_) {
      if (!table->is_partition || table->is_partitioned || !table->is_logged) continue;
      for (const Oid ancestor : table->lineage) leaves_[ancestor].push_back(oid);
    }
  }
  return leaves_[root];
}

}  // namespace wal2json::command::pgoutput
