#pragma once

// The files that hold one table's rows, and the rows that have been deleted from each.

#include <functional>

#include "command/destinations/delta/log/actions.h"
#include "command/destinations/delta/log/deletion_vectors.h"
#include "command/destinations/delta/parquet/data_files.h"
#include "command/destinations/delta/rows/compaction.h"

namespace wal2json::command::delta {

using FileId = uint32_t;  // it means nothing to another process

struct Place {
  FileId file = 0;
  uint32_t row = 0;

  auto operator<=>(const Place&) const = default;
};

class TableFiles {
 public:
  // It gets a row's number among `rows`.
  using TakeRow = std::function<void(const RowBatch& rows, size_t row, Place place)>;

  TableFiles(Store& store, std::string folder) : store_(store), folder_(std::move(folder)) {}

  Store& store() const { return store_; }
  const std::string& folder() const { return folder_; }

  // It has just those from now on. One that it has already keeps its id.
  void adopt(const Files& files);

  FileId new_id() { return ++last_id_; }
  void add(FileId id, DataFile file);
  void remove(FileId id) { held_.erase(id); }

  bool has(FileId id) const { return held_.contains(id); }
  std::vector<FileId> ids() const;
  FileSummary summary_of(FileId id);
  uint64_t count_rows(FileId id);  // with the deleted ones

  const RowSet& deleted(FileId id);

  // Gives false if the row has gone already.
  bool delete_row(Place place);

  DataReader open(FileId id) const;

  // These leave out the deleted rows.
  void scan(FileId id, std::span<const Field> fields, const TakeRow& take);
  void scan_group(FileId id, DataReader& reader, int group, std::span<const Field> fields,
                  const TakeRow& take);

  // Copies the files there. Their vectors are written anew.
  void move_to(const std::string& folder);

  // Stores the vectors that have changed, and lets go of the files that have no row left.
  Files finish();

 private:
  struct Held {
    std::shared_ptr<const DataFile> file;
    std::optional<RowSet> deleted;  // once it has been needed
    bool has_new_vector = false;
    uint64_t vector_bytes = 0;
  };

  uint64_t count_deleted(FileId id) const;

  Store& store_;
  std::string folder_;
  std::map<FileId, Held> held_;
  FileId last_id_ = 0;
};

}  // namespace wal2json::command::delta
