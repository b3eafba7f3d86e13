#pragma once

// A table's changes that are still in memory, all under one schema.

#include "command/destinations/delta/rows/appender.h"
#include "command/destinations/delta/rows/row_index.h"

namespace wal2json::command::delta {

class PendingRows {
 public:
  explicit PendingRows(const Layout& layout)
      : layout_(layout), rows_(layout.fields().size()), old_row_(rows_.width()) {}

  // These two throw an error of the kind kTable if a change does not fit the table's rows.
  void add(const Change& change);

  // It is empty afterwards. Unless there were only inserts, the appender is closed.
  void apply(TableFiles& files, RowIndex& index, Appender& appender);

  size_t memory() const { return rows_.memory() + memory_of_removals_; }

 private:
  static constexpr size_t kNone = SIZE_MAX;

  // A delete, or the first half of an update, whose new row is then the next in `rows_`.
  struct Removal {
    const Identity* identity = nullptr;
    std::string key;
    std::optional<Bound> bound;
    size_t rows_before = 0;
    bool is_update = false;
    bool must_fail = false;  // it only shows that the one before had no second match
    Place place;             // once it has been found in a file
  };

  // For each new row: whether it is still there, and the removal that has its unchanged values.
  struct Fate {
    bool is_gone = false;
    size_t ancestor = kNone;
  };

  void add_removal(const Change& change);
  const Identity& identity_of_old_row(const TableSchema& schema);
  void add_new_row(const Change& change);

  std::vector<Removal*> fold(std::vector<Fate>& fates);
  static void delete_from_files(std::vector<Removal*> removals, RowIndex& index);
  void write_survivors(const std::vector<Fate>& fates, TableFiles& files, Appender& appender) const;
  void write_with_unchanged_values(std::span<const std::pair<Place, size_t>> rows,
                                   DataReader& reader, Appender& appender) const;
  std::vector<size_t> absent_columns(size_t row) const;

  const Layout& layout_;
  RowBatch rows_;
  std::vector<Removal> removals_;
  size_t memory_of_removals_ = 0;
  std::set<Identity> identities_;

  // Of the change at hand.
  Row old_cells_;
  Row new_cells_;
  RowBatch old_row_;
  Identity identity_;
};

}  // namespace wal2json::command::delta
