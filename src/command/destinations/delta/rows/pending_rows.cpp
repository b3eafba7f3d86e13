#include "command/destinations/delta/rows/pending_rows.h"

#include <unordered_map>

#include "command/base/error.h"

namespace wal2json::command::delta {
namespace {

Error ambiguity() {
  return {Error::kTable, "two of its keys differ only in bytes that are no text"};
}

// The new rows by their keys under one identity, as far as they have been needed.
class NewRows {
 public:
  void extend(const RowBatch& rows, size_t count, const Identity& identity) {
    for (; count_ < count; ++count_) by_key_.emplace(key_in(rows, count_, identity), count_);
  }

  std::optional<size_t> take(const std::string& key) {
    const auto node = by_key_.extract(key);
    return node.empty() ? std::nullopt : std::optional(node.mapped());
  }

 private:
  std::unordered_multimap<std::string, size_t> by_key_;
  size_t count_ = 0;
};

}  // namespace

void PendingRows::add(const Change& change) {
  change.read_rows(old_cells_, new_cells_);
  if (change.kind != Change::Kind::kInsert) add_removal(change);
  if (change.kind != Change::Kind::kDelete) add_new_row(change);
}

void PendingRows::add_removal(const Change& change) {
  if (old_cells_.kind == Row::Kind::kNone)
    throw Error(Error::kTable, "a change does not say which row it is about");
  const TableSchema& schema = change.table->schema;
  const Identity& identity = identity_of_old_row(schema);
  old_row_.clear();
  old_row_.add_rows(1);
  for (const size_t column : identity) {
    old_row_.set(0, column, old_cells_.cells[column], schema.columns[column].type);
  }
  std::optional<Bound> bound = bound_in(old_row_, 0, identity, layout_);
  const auto* text = bound ? std::get_if<std::string>(&*bound) : nullptr;
  memory_of_removals_ += 2 * sizeof(Removal) + (text != nullptr ? text->size() : 0);
  removals_.push_back({&identity, key_in(old_row_, 0, identity), std::move(bound), rows_.rows(),
                       change.kind == Change::Kind::kUpdate});
  // The source sends U+FFFD for any byte that is no text, so different keys can look alike.
  const auto is_mended = [&](size_t column) {
    return old_row_.at(0, column).value_or("").find("\uFFFD") != std::string::npos;
  };
  if (identity.size() == schema.columns.size() || std::ranges::none_of(identity, is_mended)) return;
  removals_.push_back(
      {&identity, removals_.back().key, removals_.back().bound, rows_.rows(), false, true});
}

// Two rows can share a key that is deferrable or has a NULL, and a partition may have its own.
const Identity& PendingRows::identity_of_old_row(const TableSchema& schema) {
  const std::vector<Cell>& cells = old_cells_.cells;
  const auto has_value = [&](size_t column) { return cells[column].kind == Cell::Kind::kValue; };
  identity_ = schema.key;
  if (identity_.empty() || schema.key_is_deferrable || !std::ranges::all_of(identity_, has_value)) {
    identity_.clear();
    for (size_t column = 0; column < cells.size(); ++column) {
      if (cells[column].is_sent()) identity_.push_back(column);
    }
  }
  return *identities_.insert(identity_).first;
}

void PendingRows::add_new_row(const Change& change) {
  const size_t row = rows_.add_rows(1);
  const std::vector<Column>& columns = change.table->schema.columns;
  for (size_t column = 0; column < columns.size(); ++column) {
    const Cell& cell = new_cells_.cells[column];
    if (!cell.is_sent() && change.kind == Change::Kind::kInsert)
      throw Error(Error::kTable, "a new row lacks a value");
    rows_.set(row, column, cell.is_sent() ? cell : old_cells_.cells[column], columns[column].type);
  }
  if (change.leaf == change.oid) return;
  rows_.set(row, layout_.partition_field(), fmt::format_int(change.leaf).c_str());
}

// Only a file that is finished can be searched, and those of this round will soon be.
void PendingRows::apply(TableFiles& files, RowIndex& index, Appender& appender) {
  if (removals_.empty()) {
    appender.add(rows_);
  } else {
    appender.close();
    std::vector<Fate> fates(rows_.rows());
    delete_from_files(fold(fates), index);
    appender.on_written = [&](const RowBatch& rows, Place first) { index.note_rows(rows, first); };
    write_survivors(fates, files, appender);
    appender.close();
    appender.on_written = nullptr;
  }
  rows_.clear();
  removals_.clear();
  memory_of_removals_ = 0;
}

// Gives the removals whose rows are not among the new ones.
std::vector<PendingRows::Removal*> PendingRows::fold(std::vector<Fate>& fates) {
  std::map<const Identity*, NewRows> by_identity;
  std::vector<Removal*> of_files;
  for (Removal& removal : removals_) {
    NewRows& new_rows = by_identity[removal.identity];
    new_rows.extend(rows_, removal.rows_before, *removal.identity);
    std::optional<size_t> row = new_rows.take(removal.key);
    while (row && std::exchange(fates[*row].is_gone, true)) row = new_rows.take(removal.key);
    if (row && removal.must_fail) throw ambiguity();
    if (!row) of_files.push_back(&removal);
    if (!removal.is_update) continue;
    const size_t heir = removal.rows_before;
    fates[heir].ancestor = row ? fates[*row].ancestor : &removal - removals_.data();
    if (!row) continue;
    for (const size_t column : absent_columns(heir)) rows_.share(heir, column, *row);
  }
  return of_files;
}

// In the order of their keys, each page of the index is read once.
void PendingRows::delete_from_files(std::vector<Removal*> removals, RowIndex& index) {
  std::ranges::stable_sort(removals, {},
                           [](Removal* each) { return std::tie(each->identity, each->key); });
  for (auto first = removals.begin(); first != removals.end();) {
    const Identity& identity = *(*first)->identity;
    std::vector<std::optional<Bound>> bounds;
    auto end = first;
    for (; end != removals.end() && (*end)->identity == &identity; ++end) {
      bounds.push_back(std::move((*end)->bound));
    }
    index.prepare(identity, std::move(bounds));
    for (; first != end; ++first) {
      const std::optional<Place> place = index.delete_row(identity, (*first)->key);
      if (place && (*first)->must_fail) throw ambiguity();
      if (!place && !(*first)->must_fail)
        throw Error(Error::kTable, "it lacks a row that has been changed");
      (*first)->place = place.value_or(Place());
    }
  }
}

void PendingRows::write_survivors(const std::vector<Fate>& fates, TableFiles& files,
                                  Appender& appender) const {
  std::map<FileId, std::vector<std::pair<Place, size_t>>> incomplete;
  for (size_t row = 0; row < rows_.rows(); ++row) {
    if (fates[row].is_gone) continue;
    if (absent_columns(row).empty()) {
      appender.gathering().add_row_of(rows_, row);
    } else {
      const Place earlier = removals_.at(fates[row].ancestor).place;
      incomplete[earlier.file].emplace_back(earlier, row);
    }
  }
  for (auto& [file, rows] : incomplete) {
    std::ranges::sort(rows);
    DataReader reader = files.open(file);
    write_with_unchanged_values(rows, reader, appender);
  }
}

// Takes each row with the place of its earlier version, in the order of those.
void PendingRows::write_with_unchanged_values(std::span<const std::pair<Place, size_t>> rows,
                                              DataReader& reader, Appender& appender) const {
  std::map<size_t, size_t> place_among_fields;
  std::vector<Field> fields;
  for (const auto& [earlier, row] : rows) {
    for (const size_t column : absent_columns(row)) {
      if (place_among_fields.emplace(column, fields.size()).second)
        fields.push_back(layout_.fields()[column]);
    }
  }
  const auto is_next_before = [&](size_t end) {
    return !rows.empty() && rows.front().first.row < end;
  };
  for (int group = 0; group < reader.groups(); ++group) {
    if (!is_next_before(reader.first_row_of(group + 1))) continue;
    reader.read(group, fields, [&](const RowBatch& stored, uint32_t first) {
      for (; is_next_before(first + stored.rows()); rows = rows.subspan(1)) {
        const auto [earlier, row] = rows.front();
        RowBatch& whole = appender.gathering();
        const size_t added = whole.add_row_of(rows_, row);
        for (const size_t column : absent_columns(row)) {
          whole.set(added, column, stored.at(earlier.row - first, place_among_fields.at(column)));
        }
      }
    });
  }
}

std::vector<size_t> PendingRows::absent_columns(size_t row) const {
  std::vector<size_t> columns;
  for (size_t column = 0; column < rows_.width(); ++column) {
    if (rows_.is_absent(row, column)) columns.push_back(column);
  }
  return columns;
}

}  // namespace wal2json::command::delta
