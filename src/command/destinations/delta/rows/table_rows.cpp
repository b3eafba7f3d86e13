#include "command/destinations/delta/rows/table_rows.h"

#include "command/base/process.h"

namespace wal2json::command::delta {
namespace {

// One row with the value that older rows have in each column.
RowBatch missing_values(const TableSchema& schema) {
  RowBatch values(schema.columns.size() + 1);
  values.add_rows(1);
  for (size_t index = 0; index < schema.columns.size(); ++index) {
    const Column& column = schema.columns[index];
    if (!column.has_missing_value) continue;
    values.set(0, index, {Cell::Kind::kValue, column.is_missing_value_text, column.missing_value},
               column.type);
  }
  return values;
}

// Whether each column of the shorter one is at the same place in the other.
bool keeps_places(const TableSchema& before, const TableSchema& after) {
  return std::ranges::mismatch(before.columns, after.columns, {}, &Column::position,
                               &Column::position)
             .in1 == before.columns.end();
}

}  // namespace

TableRows::TableRows(Workshop& workshop, std::string folder, TableSchema schema, Layout layout)
    : file_size_(workshop.file_size),
      schema_(std::move(schema)),
      layout_(std::move(layout)),
      files_(workshop.store, std::move(folder)),
      index_(workshop.places, files_, layout_) {}

void TableRows::use_files() {
  if (!std::exchange(is_in_use_, true) && before_use) before_use();
}

// Only the schema that adds a column is sure to have its value for older rows.
void TableRows::follow(const TableSchema& schema) {
  if (next_schema_ && next_schema_->record == schema.record) return;
  follow_now();
  if (schema.record != schema_.record) next_schema_ = schema;
}

void TableRows::follow_now() {
  if (!next_schema_) return;
  use_files();
  close();
  TableSchema schema = std::move(*next_schema_);
  next_schema_.reset();
  const bool needs_rewrite = layout_.needs_rewrite_for(schema);
  if (needs_rewrite || schema.key.empty() || !keeps_places(schema_, schema)) index_.clear();
  if (needs_rewrite) {
    rewrite(schema);
  } else {
    layout_ = layout_.following(schema, !files_.ids().empty());
  }
  schema_ = std::move(schema);
}

// Delta has no default for the rows of older files, and no file may have a column's older type.
void TableRows::rewrite(const TableSchema& schema) {
  const Layout earlier = std::exchange(layout_, layout_.following(schema, false));
  const RowBatch missing = missing_values(schema);
  std::vector<const Field*> origins;
  for (const Field& field : layout_.fields())
    origins.push_back(earlier.at_position(field.position));
  Appender appender(files_, layout_, file_size_);
  for (const FileId file : files_.ids()) {
    throw_if_stopped();
    files_.scan(file, earlier.fields(), [&](const RowBatch& rows, size_t row, Place) {
      RowBatch& batch = appender.gathering();
      const size_t added = batch.add_rows(1);
      for (size_t column = 0; column < origins.size(); ++column) {
        const Field* origin = origins[column];
        batch.set(added, column,
                  origin != nullptr ? rows.at(row, origin - earlier.fields().data())
                                    : missing.at(0, column));
      }
    });
    files_.remove(file);
  }
  appender.close();
}

void TableRows::add(const Change& change) {
  follow_now();
  if (!pending_) pending_.emplace(layout_);
  pending_->add(change);
}

void TableRows::clear(const std::string& folder) {
  is_in_use_ = true;
  pending_.reset();
  appender_.reset();
  index_.clear();
  files_.adopt({});
  files_.move_to(folder);
  if (next_schema_) schema_ = *std::exchange(next_schema_, std::nullopt);
  layout_ = layout_.following(schema_, false);
}

void TableRows::remove_partition(Oid partition) {
  use_files();
  close();
  const std::span field(&layout_.fields().back(), 1);
  const Bound wanted = int64_t{partition};
  const std::string text = fmt::to_string(partition);
  for (const FileId file : files_.ids()) {
    DataReader reader = files_.open(file);
    for (int group = 0; group < reader.groups(); ++group) {
      const std::optional<Range> range = reader.range_of(group, field.front());
      if (range && (wanted < range->least || wanted > range->greatest)) continue;
      files_.scan_group(
          file, reader, group, field, [&](const RowBatch& rows, size_t row, Place place) {
            if (!rows.at(row, 0))
              throw Error(Error::kTable, "its files do not say which partition each row is of");
            if (rows.at(row, 0) == text) files_.delete_row(place);
          });
    }
  }
}

void TableRows::flush() {
  if (!pending_) return;
  use_files();
  if (!appender_) appender_.emplace(files_, layout_, file_size_);
  pending_->apply(files_, index_, *appender_);
}

void TableRows::close() {
  flush();
  if (appender_) appender_->close();
  appender_.reset();
  pending_.reset();
}

void TableRows::move_to(const std::string& folder) {
  use_files();
  follow_now();
  close();
  files_.move_to(folder);
}

Files TableRows::finish() {
  use_files();
  follow_now();
  close();
  is_in_use_ = false;
  return files_.finish();
}

bool TableRows::compact() {
  use_files();
  bool has_merged = false;
  for (; !stop_requested(); has_merged = true) {
    std::vector<FileSummary> summaries;
    for (const FileId id : files_.ids()) summaries.push_back(files_.summary_of(id));
    const std::vector<FileId> sources =
        files_to_merge(std::move(summaries), file_size_, layout_.fields().size());
    if (sources.empty()) break;
    merge(sources);
  }
  is_in_use_ = has_merged;
  return has_merged;
}

void TableRows::merge(const std::vector<FileId>& sources) {
  std::set<FileId> merged;
  Appender appender(files_, layout_, UINT64_MAX);
  appender.on_written = [&](const RowBatch&, Place first) { merged.insert(first.file); };
  const std::vector<Field> fields = layout_.fields();
  for (const FileId file : sources) {
    files_.scan(file, fields, [&](const RowBatch& rows, size_t row, Place) {
      appender.gathering().add_row_of(rows, row);
    });
  }
  appender.close();
  if (merged.size() == 1) index_.note_merge(sources, *merged.begin());
  for (const FileId file : sources) files_.remove(file);
}

}  // namespace wal2json::command::delta
