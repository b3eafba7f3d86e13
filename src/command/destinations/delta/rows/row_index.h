#pragma once

// Finds a row's place by its key. It is a cache on the local disk, filled from the row groups whose
// statistics say that they may have a key that is wanted. So a table that only grows needs none,
// and a small change reads little of a large table.

#include "command/destinations/delta/rows/places.h"

namespace wal2json::command::delta {

// The columns by which a change names its row, as places in a layout's fields.
using Identity = std::vector<size_t>;

// Equal values give equal keys, and nearby numbers nearby ones.
std::string key_in(const RowBatch& rows, size_t row, const Identity& identity);

// What a file's statistics must include if it has that row. Nothing if any file may.
std::optional<Bound> bound_in(const RowBatch& rows, size_t row, const Identity& identity,
                              const Layout& layout);

// It has an index for each identity that has been used. An entry may outlive its row.
class RowIndex {
 public:
  RowIndex(Places& places, TableFiles& files, const Layout& layout)
      : places_(places), files_(files), layout_(layout) {}

  // Must come before delete_row, with the bound of each key.
  void prepare(const Identity& identity, std::vector<std::optional<Bound>> bounds);

  // Gives the place of the row that it has deleted, if there was one.
  std::optional<Place> delete_row(const Identity& identity, std::string_view key);

  // These spare it reading a new file. It must hear of all that file's rows.
  void note_rows(const RowBatch& rows, Place first);
  void note_merge(const std::vector<FileId>& sources, FileId merged);

  void clear();

 private:
  struct UnreadGroup {
    int number = 0;
    std::optional<Range> range;
  };

  // The rows that it has read from files are apart from those that have changed since. The many
  // pages of the first are then only read, and the few of the second stay in memory.
  struct Index {
    uint32_t of_changed = 0;
    uint32_t of_read = 0;
    std::map<FileId, std::vector<UnreadGroup>> unread;  // it lacks a file that it has not looked at
  };

  // Where a file's rows have gone, in their order and without the deleted ones.
  struct Forward {
    Place first;
    RowSet deleted;
  };

  void read_groups(const Identity& identity, Index& index, FileId file,
                   const std::function<bool(const UnreadGroup&)>& is_wanted);
  std::optional<Place> forwarded(Place place) const;
  void clear_if_cluttered();

  Places& places_;
  TableFiles& files_;
  const Layout& layout_;
  std::map<Identity, Index> indexes_;
  std::map<FileId, Forward> forwards_;
  uint64_t entries_ = 0;
  uint64_t forwarded_bytes_ = 0;
};

}  // namespace wal2json::command::delta
