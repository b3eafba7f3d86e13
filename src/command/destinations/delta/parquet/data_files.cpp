#include "command/destinations/delta/parquet/data_files.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/statistics.h>

#include "command/destinations/delta/parquet/arrays.h"
#include "command/destinations/delta/parquet/arrow_files.h"
#include "command/destinations/delta/parquet/statistics.h"

namespace wal2json::command::delta {
namespace {

constexpr int64_t kMostCellsReadAtOnce = 64 << 10;

std::shared_ptr<arrow::Array> exact_texts(const RowBatch& rows, size_t column,
                                          const std::vector<size_t>& inexact,
                                          const arrow::Field& field) {
  RowBatch texts(1);
  texts.add_rows(rows.rows());
  for (const size_t row : inexact) texts.set(row, 0, rows.at(row, column));
  std::vector<size_t> none;
  return to_array(texts, 0, field, Type(), none);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the type
void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) add_leaves(child, leaves);
}

std::vector<int> leaves_of(std::span<const Field> fields,
                           const parquet::arrow::SchemaManifest& file) {
  std::set<std::string_view> names;
  for (const Field& field : fields) {
    names.insert(field.stored_name);
    if (field.exact) names.insert(field.exact->stored_name);
  }
  std::vector<int> leaves;
  for (const auto& stored : file.schema_fields) {
    if (names.contains(stored.field->name())) add_leaves(stored, leaves);
  }
  return leaves;
}

void read_columns(const arrow::RecordBatch& batch, std::span<const Field> fields, RowBatch& rows) {
  for (size_t column = 0; column < fields.size(); ++column) {
    const auto read = [&](const Naming& naming, const Type& type) {
      if (const auto array = batch.GetColumnByName(naming.stored_name))
        from_array(*array, type, rows, column);
    };
    read(fields[column], fields[column].type);
    if (const auto& exact = fields[column].exact) read(*exact, Type());
  }
}

}  // namespace

// Only a tree of partitions needs their column, but no file can do without any.
std::shared_ptr<arrow::Table> to_columns(const RowBatch& rows, Layout& layout) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (size_t column = 0; column < rows.width(); ++column) {
    const Field& field = layout.fields()[column];
    std::vector<size_t> inexact;
    const auto described = arrow_field(field, field.type);
    const auto array = to_array(rows, column, *described, field.type, inexact);
    if (column == layout.partition_field() && column > 0 && array->null_count() == array->length())
      break;
    fields.push_back(described);
    arrays.push_back(array);
    if (!inexact.empty() && !field.exact) layout.add_exact_column(column);
    if (!field.exact) continue;
    fields.push_back(arrow_field(*field.exact, Type()));
    arrays.push_back(exact_texts(rows, column, inexact, *fields.back()));
  }
  return arrow::Table::Make(arrow::schema(fields), arrays);
}

// The upload goes first, so a writer that is given up sends nothing more.
struct DataWriter::Parts {
  std::shared_ptr<arrow::io::OutputStream> output;
  std::unique_ptr<parquet::arrow::FileWriter> writer;
  std::shared_ptr<Upload> upload;
};

DataWriter::DataWriter(Store& store, const std::string& key, const arrow::Table& first)
    : parts_(std::make_unique<Parts>()) {
  parts_->upload = store.upload(key);
  parts_->output = output_to(parts_->upload);
  parts_->writer = write_parquet(*first.schema(), parts_->output);
}

DataWriter::~DataWriter() = default;

bool DataWriter::has_columns_of(const arrow::Table& table) const {
  return parts_->writer->schema()->Equals(*table.schema());
}

void DataWriter::add(const arrow::Table& table) {
  checked(parts_->writer->WriteTable(table, table.num_rows()));
}

DataWriter::Written DataWriter::finish(const Layout& layout) {
  checked(parts_->writer->Close());
  const auto size = static_cast<uint64_t>(checked(parts_->output->Tell()));
  checked(parts_->output->Close());
  parts_->upload->finish();
  return {size, statistics_of(*parts_->writer->metadata(), layout)};
}

struct DataReader::Parts {
  std::unique_ptr<parquet::arrow::FileReader> reader;
  std::shared_ptr<parquet::FileMetaData> footer = reader->parquet_reader()->metadata();
  std::vector<uint32_t> first_rows{0};
};

DataReader::DataReader(Store& store, const std::string& key, uint64_t size)
    : parts_(new Parts{read_parquet(store, key, size)}) {
  for (int group = 0; group < groups(); ++group) {
    parts_->first_rows.push_back(first_row_of(group) + parts_->footer->RowGroup(group)->num_rows());
  }
}

DataReader::~DataReader() = default;

int DataReader::groups() const {
  return parts_->footer->num_row_groups();
}

uint32_t DataReader::first_row_of(int group) const {
  return parts_->first_rows.at(group);
}

std::optional<Range> DataReader::range_of(int group, const Field& field) const {
  const int column = plain_column(*parts_->footer, field.stored_name);
  if (column < 0) return std::nullopt;
  const auto statistics = parts_->footer->RowGroup(group)->ColumnChunk(column)->statistics();
  if (statistics == nullptr || !statistics->HasNullCount() || statistics->null_count() > 0)
    return std::nullopt;
  return range_in(*parts_->footer, group, column);
}

// Another engine's row groups can be far larger than ours.
void DataReader::read(int group, std::span<const Field> fields, const Take& take) try {
  const auto about = parts_->footer->RowGroup(group);
  const int64_t fitting = about->num_rows() / (1 + about->total_byte_size() / (4 << 20));
  const int64_t most = kMostCellsReadAtOnce / (1 + std::ssize(fields));
  parts_->reader->set_batch_size(std::clamp<int64_t>(fitting, 1, most));
  const std::vector<int> leaves = leaves_of(fields, parts_->reader->manifest());
  const auto batches = checked(parts_->reader->GetRecordBatchReader({group}, leaves));
  RowBatch rows(fields.size());
  for (uint32_t first = first_row_of(group); const auto batch = checked(batches->Next());) {
    rows.clear();
    rows.add_rows(batch->num_rows());
    read_columns(*batch, fields, rows);
    take(rows, first);
    first += rows.rows();
  }
} catch (const parquet::ParquetException& error) {
  throw Error(Error::kTable, error.what());
}

}  // namespace wal2json::command::delta
