#include "plugin/rows/row_trimmer.h"

#include "plugin/server/memory.h"

namespace wal2json {
namespace {

bool has_column(std::span<const ColumnIndex> columns, ColumnIndex column) {
  return std::ranges::find(columns, column) != columns.end();
}

template <typename Keep>
Row cells_where(Row row, Keep keep) {
  auto* kept = static_cast<Cell*>(palloc(row.size_bytes()));
  return {kept, std::ranges::copy_if(row, kept, keep).out};
}

}  // namespace

bool RowTrimmer::trim(const Plan& plan, Change& change) {
  if (options_.only_changes && change.action == Action::kUpdate &&
      change.identity == Identity::kWholeRow) {
    if (change.changed.empty()) return false;
    keep_only_changes(plan, change);
  }
  if (options_.max_value_size > 0) {
    omissions_ = {omit_large_values(plan, change.new_row), omit_large_values(plan, change.old_row)};
    change.omissions = &omissions_;
  }
  return true;
}

// Unless the primary key tells the row from all others, only the whole old row does.
void RowTrimmer::keep_only_changes(const Plan& plan, Change& change) {
  const auto is_kept = static_cast<bool*>(palloc0(plan.sources.size()));
  for (const ColumnIndex column : change.changed) is_kept[column] = true;
  for (const ColumnIndex column : plan.identity.primary_key) is_kept[column] = true;
  const auto keep = [&](const Cell& cell) { return is_kept[cell.column]; };

  change.new_row = cells_where(change.new_row, keep);
  if (!plan.identity.primary_key.empty() && !plan.identity.primary_key_is_deferrable) {
    change.old_row = cells_where(change.old_row, keep);
  }
  auto* unchanged = static_cast<ColumnIndex*>(palloc(plan.sources.size() * sizeof(ColumnIndex)));
  size_t count = 0;
  for (size_t column = 0; column < plan.sources.size(); ++column) {
    if (!is_kept[column]) unchanged[count++] = static_cast<ColumnIndex>(column);
  }
  change.unchanged = {unchanged, count};
}

std::span<const Omitted> RowTrimmer::omit_large_values(const Plan& plan, Row& row) const {
  const auto is_too_large = [&](const Cell& cell) {
    return !cell.is_null &&
           plan.storage[plan.sources[cell.column]].kind == Storage::Kind::kVarlena &&
           size_of_value(cell.value) > options_.max_value_size &&
           !has_column(plan.identity.key, cell.column) &&
           !has_column(plan.identity.primary_key, cell.column);
  };
  if (std::ranges::none_of(row, is_too_large)) return {};
  Vector<Omitted> omitted;
  row = cells_where(row, [&](const Cell& cell) {
    if (!is_too_large(cell)) return true;
    omitted.push_back({cell.column, static_cast<uint32_t>(size_of_value(cell.value))});
    return false;
  });
  return omitted.items();
}

}  // namespace wal2json
