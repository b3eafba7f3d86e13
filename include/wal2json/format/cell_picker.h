#pragma once

// Picks the cells that a change is sent with, whatever holds their values: the plugin's tuples have
// Datums, and those that the command gets from pgoutput have text.
//
// A Plan has `sources`, `sends_tuple_as_is` and `identity`, and a Tuple answers for each place in
// it, as plugin/plan/plan.h and plugin/server/tuple.h describe. The rows last until the next
// change.

#include <algorithm>
#include <array>
#include <bitset>

#include "wal2json/format/events.h"
#include "wal2json/options/options.h"

namespace wal2json {

template <typename Plan, typename Tuple>
class CellPicker {
 public:
  explicit CellPicker(const Options& options) : options_(options) {}

  // A key is sent whole or not at all. The server logs an update's old key only if it changed or is
  // stored out of line.
  void pick_identity(const Plan& plan, const Tuple& old_tuple, const Tuple& new_tuple,
                     Change& change) {
    size_t count = 0;
    if (plan.identity.kind == Identity::kKey) {
      const Tuple& tuple = old_tuple.exists() ? old_tuple : new_tuple;
      for (const ColumnIndex column : plan.identity.key) {
        if (!tuple.has_value(plan.sources[column])) return;
        old_cells_[count++] = cell_of(tuple, plan, column);
      }
    } else if (plan.identity.kind == Identity::kWholeRow && old_tuple.exists()) {
      for (size_t column = 0; column < plan.sources.size(); ++column) {
        const Cell cell = cell_of(old_tuple, plan, column);
        if (old_tuple.is_unchanged(plan.sources[column])) continue;
        if (!cell.is_null || options_.include_null_keys) old_cells_[count++] = cell;
      }
    } else {
      return;
    }
    change.identity = plan.identity.kind;
    change.old_row = {old_cells_.data(), count};
  }

  void pick_new_row(const Plan& plan, const Tuple& tuple, Change& change) {
    if (plan.sends_tuple_as_is && !tuple.may_have_unchanged()) [[likely]] {
      change.new_row = tuple.cells();
      return;
    }
    size_t sent = 0;
    size_t unchanged = 0;
    for (size_t column = 0; column < plan.sources.size(); ++column) {
      if (tuple.is_unchanged(plan.sources[column])) [[unlikely]] {
        unchanged_[unchanged++] = static_cast<ColumnIndex>(column);
      } else {
        new_cells_[sent++] = cell_of(tuple, plan, column);
      }
    }
    change.new_row = {new_cells_.data(), sent};
    change.unchanged = {unchanged_.data(), unchanged};
  }

  // `is_same` takes two values and their place in the tuple.
  template <typename IsSame>
  void pick_changed(const Plan& plan, const Tuple& old_tuple, Change& change, IsSame is_same) {
    size_t count = 0;
    for (const Cell& cell : change.new_row) {
      const uint16_t source = plan.sources[cell.column];
      const bool same = cell.is_null || !old_tuple.has_value(source)
                            ? cell.is_null && old_tuple.is_null(source)
                            : is_same(cell.value, old_tuple.value(source), source);
      if (!same) changed_[count++] = cell.column;
    }
    change.changed = {changed_.data(), count};
  }

  bool trims() const { return options_.only_changes || options_.max_value_size > 0; }

  // Applies only-changes and max-value-size, neither of which takes out a column of a key. Says
  // whether there is anything left to send. `size_of` takes a value and its place in the tuple, and
  // gives 0 for a type of fixed length.
  template <typename SizeOf>
  bool trim(const Plan& plan, Change& change, SizeOf size_of) {
    if (options_.only_changes && change.action == Action::kUpdate &&
        change.identity == Identity::kWholeRow) {
      if (change.changed.empty()) return false;
      keep_only_changes(plan, change);
    }
    if (options_.max_value_size > 0) {
      omissions_ = {omit_large_values(plan, change.new_row, new_cells_, new_omitted_, size_of),
                    omit_large_values(plan, change.old_row, old_cells_, old_omitted_, size_of)};
      change.omissions = &omissions_;
    }
    return true;
  }

 private:
  template <typename Item>
  using Room = std::array<Item, kMaxColumns>;

  static Cell cell_of(const Tuple& tuple, const Plan& plan, size_t column) {
    const size_t source = plan.sources[column];
    return {tuple.value(source), static_cast<ColumnIndex>(column), tuple.is_null(source)};
  }

  // `row` may already lie in `room`.
  template <typename Keep>
  static Row cells_where(Row row, Room<Cell>& room, Keep keep) {
    size_t count = 0;
    for (const Cell cell : row) {
      if (keep(cell)) room[count++] = cell;
    }
    return {room.data(), count};
  }

  // Unless the primary key tells the row from all others, only the whole old row does.
  void keep_only_changes(const Plan& plan, Change& change) {
    std::bitset<kMaxColumns> is_kept;
    for (const ColumnIndex column : change.changed) is_kept[column] = true;
    for (const ColumnIndex column : plan.identity.primary_key) is_kept[column] = true;
    const auto keep = [&](const Cell& cell) -> bool { return is_kept[cell.column]; };

    change.new_row = cells_where(change.new_row, new_cells_, keep);
    if (!plan.identity.primary_key.empty() && !plan.identity.primary_key_is_deferrable) {
      change.old_row = cells_where(change.old_row, old_cells_, keep);
    }
    size_t count = 0;
    for (size_t column = 0; column < plan.sources.size(); ++column) {
      if (!is_kept[column]) unchanged_[count++] = static_cast<ColumnIndex>(column);
    }
    change.unchanged = {unchanged_.data(), count};
  }

  template <typename SizeOf>
  std::span<const Omitted> omit_large_values(const Plan& plan, Row& row, Room<Cell>& room,
                                             Room<Omitted>& omitted, SizeOf size_of) const {
    size_t count = 0;
    row = cells_where(row, room, [&](const Cell& cell) {
      const size_t size = cell.is_null ? 0 : size_of(cell.value, plan.sources[cell.column]);
      const bool is_kept = size <= options_.max_value_size ||
                           std::ranges::count(plan.identity.key, cell.column) > 0 ||
                           std::ranges::count(plan.identity.primary_key, cell.column) > 0;
      if (!is_kept) omitted[count++] = {cell.column, static_cast<uint32_t>(size)};
      return is_kept;
    });
    return {omitted.data(), count};
  }

  const Options& options_;
  Omissions omissions_;
  Room<Cell> old_cells_;
  Room<Cell> new_cells_;
  Room<ColumnIndex> unchanged_;
  Room<ColumnIndex> changed_;
  Room<Omitted> old_omitted_;
  Room<Omitted> new_omitted_;
};

}  // namespace wal2json
