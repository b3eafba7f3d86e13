#pragma once

// Changes to one table's rows, with each value as the server's text, and what they come to.

#include "command/destinations/postgres/mapping.h"
#include "command/model/change.h"

namespace wal2json::command::postgres {

class RowBatch {
 public:
  // One of its rows, each of which has a field for every column.
  using RowId = uint32_t;
  static constexpr RowId kNoRow = UINT32_MAX;

  // An insert has no old row, and a delete no new one.
  struct Step {
    RowId old_row = kNoRow;
    RowId new_row = kNoRow;
  };

  explicit RowBatch(std::shared_ptr<const Mapping> mapping) : mapping_(std::move(mapping)) {}

  // Throws an Error of the kind kTable if the change lacks what it takes to apply it.
  void add(const Row& old_row, const Row& new_row);

  const Mapping& mapping() const { return *mapping_; }
  const std::vector<Step>& steps() const { return steps_; }
  size_t bytes() const { return text_.size() + fields_.size() * sizeof(Field); }

  bool has(RowId row, size_t column) const { return field(row, column).size != kAbsent; }
  bool is_null(RowId row, size_t column) const { return field(row, column).size == kNull; }
  std::string_view text(RowId row, size_t column) const;
  bool are_equal(RowId row, RowId other, size_t column) const;

  // Whether no value has any of these bytes.
  bool lacks_all_of(std::string_view bytes) const {
    return std::ranges::all_of(bytes, [&](char byte) { return text_.find(byte) == text_.npos; });
  }

  // Whether the row has a key that no other row of the table can have.
  bool is_keyed(RowId row) const;

  // The fewest steps with the same result, in any order, if each goes by the table's key or else by
  // its whole row. A new row may gain the values that an earlier one had.
  std::optional<std::vector<Step>> fold();

  // For a message: (id)=(5)
  std::string label_of(const Step& step) const;

 private:
  static constexpr uint32_t kNull = UINT32_MAX - 1;
  static constexpr uint32_t kAbsent = UINT32_MAX;

  struct Field {
    uint32_t start = 0;
    uint32_t size = kAbsent;
  };

  const Field& field(RowId row, size_t column) const { return fields_[row * width_ + column]; }
  RowId add_row(const Row& row, bool only_key);
  void fill_gaps(RowId row, RowId earlier);
  bool is_whole(RowId row) const;
  std::string identity_of(RowId row, bool by_key) const;
  std::vector<Step> fold_by_key();
  std::vector<Step> fold_whole_rows() const;

  std::shared_ptr<const Mapping> mapping_;
  size_t width_ = mapping_->columns.size();
  bool has_unique_key_ = mapping_->has_unique_key();
  std::string text_;
  std::vector<Field> fields_;
  RowId rows_ = 0;
  std::vector<Step> steps_;
};

}  // namespace wal2json::command::postgres
