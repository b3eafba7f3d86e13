#include "command/sources/pgoutput/context.h"

namespace wal2json::command::pgoutput {

// A root whose last partition has left is listed while consumers have rows of it to discard.
std::vector<SelectedTable> Context::selected_tables() {
  const Catalog& catalog = watch.latest();
  const auto needs_emptying = [&](const Facts& root) {
    const auto tracked = slot.checkpoint.tables.find(root.oid);
    return root.has_own_name() && catalog.leaves(root.oid).empty() &&
           tracked != slot.checkpoint.tables.end() &&
           (tracked->second.state.is_stale ||
            tracked->second.state.progress.scope != CopyProgress::Scope::kNone);
  };
  const Result found = slot.sql.query(
      "SELECT oid, oid::regclass AS label, reltuples::int8 AS rows FROM pg_catalog.pg_class"
      " WHERE relkind IN ('r', 'p')");
  std::map<Oid, int> rows;
  for (int row = 0; row < found.rows(); ++row) rows[found.number(row, "oid")] = row;
  const auto label_of = [&](const Facts& table) {
    return rows.contains(table.oid) ? found.text(rows[table.oid], "label") : mended(table.label());
  };

  std::vector<SelectedTable> tables;
  for (const auto& [oid, table] : catalog.tables()) {
    const Facts* root = catalog.find(table->sent_as);
    if (root == nullptr || !(table->holds_rows() || needs_emptying(*table))) continue;
    tables.push_back({.oid = oid,
                      .label = label_of(*table),
                      .estimated_rows = rows.contains(oid) ? found.number(rows[oid], "rows") : 0,
                      .is_empty_root = !table->holds_rows(),
                      .sent_as = root->oid,
                      .label_sent_as = label_of(*root),
                      .name_sent_as = {mended(root->schema), mended(root->name)}});
  }
  std::ranges::stable_sort(tables, {}, [](const SelectedTable& table) {
    return std::tie(table.name_sent_as.schema, table.name_sent_as.table);
  });
  return tables;
}

}  // namespace wal2json::command::pgoutput
