#include "command/destinations/postgres/row_batch.h"

#include <unordered_map>

#include "command/model/value_text.h"

namespace wal2json::command::postgres {

void RowBatch::add(const Row& old_row, const Row& new_row) {
  Step step;
  if (old_row.kind != Row::Kind::kNone) {
    const auto is_sent = [&](size_t index) { return old_row.cells[index].is_sent(); };
    const bool has_key = has_unique_key_ && std::ranges::all_of(mapping_->schema.key, is_sent);
    step.old_row = add_row(old_row, has_key);
  }
  if (new_row.kind != Row::Kind::kNone) {
    step.new_row = add_row(new_row, false);
    if (step.old_row != kNoRow) fill_gaps(step.new_row, step.old_row);
    if (std::ranges::count(new_row.cells, Cell::Kind::kOmitted, &Cell::kind) > 0 ||
        (step.old_row == kNoRow && !is_whole(step.new_row))) {
      throw Error(Error::kTable, "the source has left out a value of " + label_of(step),
                  "Take max-value-size out of wal2json.options.");
    }
  }
  steps_.push_back(step);
}

RowBatch::RowId RowBatch::add_row(const Row& row, bool only_key) {
  const TableSchema& schema = mapping_->schema;
  for (size_t index = 0; index < width_; ++index) {
    const Cell& cell = row.cells[index];
    Field& field = fields_.emplace_back();
    if (!cell.is_sent() || (only_key && std::ranges::count(schema.key, index) == 0)) continue;
    field = {static_cast<uint32_t>(text_.size()), kNull};
    if (cell.kind == Cell::Kind::kNull) continue;
    append_text(cell, schema.columns[index].type, text_);
    field.size = text_.size() - field.start;
  }
  return rows_++;
}

void RowBatch::fill_gaps(RowId row, RowId earlier) {
  for (size_t index = 0; index < width_; ++index) {
    if (!has(row, index)) fields_[row * width_ + index] = field(earlier, index);
  }
}

std::string_view RowBatch::text(RowId row, size_t column) const {
  const Field& found = field(row, column);
  return {text_.data() + found.start, found.size >= kNull ? 0 : found.size};
}

bool RowBatch::are_equal(RowId row, RowId other, size_t column) const {
  return field(row, column).size == field(other, column).size &&
         text(row, column) == text(other, column);
}

bool RowBatch::is_keyed(RowId row) const {
  return has_unique_key_ &&
         std::ranges::all_of(mapping_->schema.key, [&](size_t index) { return has(row, index); });
}

bool RowBatch::is_whole(RowId row) const {
  for (size_t index = 0; index < width_; ++index) {
    if (!has(row, index)) return false;
  }
  return true;
}

// No value has a zero byte.
std::string RowBatch::identity_of(RowId row, bool by_key) const {
  const std::vector<size_t>& key = mapping_->schema.key;
  std::string identity;
  for (size_t place = 0; place < (by_key ? key.size() : width_); ++place) {
    const size_t index = by_key ? key[place] : place;
    identity.append(1, is_null(row, index) ? 'n' : 'v').append(text(row, index)) += '\0';
  }
  return identity;
}

// Taking an update for a delete and an insert would lose what the target's extra columns have.
std::optional<std::vector<RowBatch::Step>> RowBatch::fold() {
  const auto all_old_rows = [&](const auto& holds) {
    return std::ranges::all_of(
        steps_, [&](const Step& step) { return step.old_row == kNoRow || holds(step); });
  };
  if (all_old_rows([](const Step&) { return false; })) return steps_;
  if (all_old_rows([&](const Step& step) { return is_keyed(step.old_row); })) return fold_by_key();
  const bool can_split = all_old_rows([&](const Step& step) {
    return is_whole(step.old_row) && !is_keyed(step.old_row) &&
           (step.new_row == kNoRow || mapping_->extra_columns.empty());
  });
  return can_split ? std::optional(fold_whole_rows()) : std::nullopt;
}

std::vector<RowBatch::Step> RowBatch::fold_by_key() {
  std::vector<Step> folded;
  std::unordered_map<std::string, size_t> by_key(steps_.size());  // of their new rows
  for (const Step& step : steps_) {
    size_t place = folded.size();
    auto earlier = step.old_row != kNoRow ? by_key.extract(identity_of(step.old_row, true))
                                          : decltype(by_key)::node_type();
    if (earlier.empty()) {
      folded.push_back(step);
    } else {
      place = earlier.mapped();
      if (step.new_row != kNoRow) fill_gaps(step.new_row, folded[place].new_row);
      folded[place].new_row = step.new_row;
    }
    if (step.new_row != kNoRow) by_key[identity_of(step.new_row, true)] = place;
  }
  std::erase_if(folded, [](Step step) { return step.old_row == kNoRow && step.new_row == kNoRow; });
  return folded;
}

// A delete cancels an earlier insert of an equal row. The other way round, it must still find one.
std::vector<RowBatch::Step> RowBatch::fold_whole_rows() const {
  std::vector<Step> folded;
  std::unordered_map<std::string, std::vector<size_t>> inserts;
  for (const Step& step : steps_) {
    if (step.old_row != kNoRow) {
      std::vector<size_t>& equal = inserts[identity_of(step.old_row, false)];
      equal.empty() ? folded.push_back({.old_row = step.old_row}) : void(folded[equal.back()] = {});
      if (!equal.empty()) equal.pop_back();
    }
    if (step.new_row == kNoRow) continue;
    inserts[identity_of(step.new_row, false)].push_back(folded.size());
    folded.push_back({.new_row = step.new_row});
  }
  std::erase_if(folded, [](Step step) { return step.old_row == kNoRow && step.new_row == kNoRow; });
  return folded;
}

std::string RowBatch::label_of(const Step& step) const {
  constexpr size_t kLongestValue = 64;
  const RowId row = step.old_row != kNoRow ? step.old_row : step.new_row;
  const TableSchema& schema = mapping_->schema;
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (size_t index = 0; index < width_; ++index) {
    if (!has(row, index) || (is_keyed(row) && std::ranges::count(schema.key, index) == 0)) continue;
    names.push_back(schema.columns[index].name);
    values.push_back(is_null(row, index) ? "null"
                                         : mended(text(row, index).substr(0, kLongestValue)));
  }
  return fmt::format("({})=({})", fmt::join(names, ", "), fmt::join(values, ", "));
}

}  // namespace wal2json::command::postgres
