#include "command/destinations/delta/rows/table_files.h"

#include <ranges>

#include "command/base/json.h"
#include "command/base/process.h"

namespace wal2json::command::delta {
namespace {

// A deleted row may have been the one at a bound.
std::string with_wide_bounds(std::string_view statistics, uint64_t rows) {
  std::string members = fmt::format(R"("numRecords":{},"tightBounds":false)", rows);
  json::Members earlier(statistics);
  for (json::Member member; earlier.next(member);) {
    if (member.name != "numRecords" && member.name != "tightBounds") add_item(members, member.text);
  }
  return '{' + members + '}';
}

}  // namespace

void TableFiles::adopt(const Files& files) {
  Files added = files;
  std::erase_if(held_, [&](auto& entry) {
    const DataFile& file = *entry.second.file;
    const auto found = added.find(file.path);
    return found == added.end() || found->second->vector != file.vector ||
           added.erase(file.path) == 0;
  });
  for (const auto& [path, file] : added) held_[new_id()].file = file;
}

void TableFiles::add(FileId id, DataFile file) {
  held_[id].file = std::make_shared<const DataFile>(std::move(file));
}

std::vector<FileId> TableFiles::ids() const {
  const auto keys = std::views::keys(held_);
  return {keys.begin(), keys.end()};
}

// Another engine may have left the statistics out.
uint64_t TableFiles::count_rows(FileId id) {
  std::shared_ptr<const DataFile>& file = held_.at(id).file;
  if (const uint64_t rows = file->rows()) return rows;
  const DataReader reader = open(id);
  DataFile counted = *file;
  counted.statistics = with_wide_bounds(file->statistics, reader.first_row_of(reader.groups()));
  file = std::make_shared<const DataFile>(std::move(counted));
  return file->rows();
}

uint64_t TableFiles::count_deleted(FileId id) const {
  const Held& held = held_.at(id);
  if (held.deleted) return held.deleted->cardinality();
  return parse_number(json::find(held.file->vector, "cardinality")).value_or(0);
}

FileSummary TableFiles::summary_of(FileId id) {
  return {id, held_.at(id).file->size, count_rows(id), count_deleted(id),
          held_.at(id).vector_bytes};
}

const RowSet& TableFiles::deleted(FileId id) {
  Held& held = held_.at(id);
  if (!held.deleted) held.deleted = read_vector(store_, folder_, held.file->vector);
  return *held.deleted;
}

bool TableFiles::delete_row(Place place) {
  if (!has(place.file) || deleted(place.file).contains(place.row)) return false;
  Held& held = held_.at(place.file);
  held.deleted.value().add(place.row);
  return held.has_new_vector = true;
}

DataReader TableFiles::open(FileId id) const {
  const DataFile& file = *held_.at(id).file;
  return {store_, folder_ + file.name(), file.size};
}

void TableFiles::scan(FileId id, std::span<const Field> fields, const TakeRow& take) {
  DataReader reader = open(id);
  for (int group = 0; group < reader.groups(); ++group) scan_group(id, reader, group, fields, take);
}

void TableFiles::scan_group(FileId id, DataReader& reader, int group, std::span<const Field> fields,
                            const TakeRow& take) {
  const RowSet& gone = deleted(id);
  reader.read(group, fields, [&](const RowBatch& rows, uint32_t first) {
    for (uint32_t row = 0; row < rows.rows(); ++row) {
      if (!gone.contains(first + row)) take(rows, row, {id, first + row});
    }
  });
}

void TableFiles::move_to(const std::string& folder) {
  for (auto& [id, held] : held_) {
    held.has_new_vector = !deleted(id).isEmpty();
    const std::string name = held.file->name();
    if (!store_.copy(folder_ + name, folder + name))
      throw Error(Error::kTable, store_.label(folder_ + name) + " is missing");
  }
  folder_ = folder;
}

Files TableFiles::finish() {
  VectorWriter vectors;
  Files files;
  for (const FileId id : ids()) {
    Held& held = held_.at(id);
    if (std::exchange(held.has_new_vector, false)) {
      const uint64_t rows = count_rows(id);
      if (count_deleted(id) == rows) {
        remove(id);
        continue;
      }
      DataFile file = *held.file;
      file.statistics = with_wide_bounds(file.statistics, rows);
      file.vector = vectors.add(held.deleted.value());
      held.vector_bytes += held.deleted->getSizeInBytes();
      add(id, std::move(file));
    }
    files[held.file->path] = held.file;
  }
  vectors.finish(store_, folder_);
  return files;
}

}  // namespace wal2json::command::delta
