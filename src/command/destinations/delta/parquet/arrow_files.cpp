#include "command/destinations/delta/parquet/arrow_files.h"

#include <arrow/buffer.h>
#include <arrow/io/buffered.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/schema.h>

#include <cstring>

namespace wal2json::command::delta {
namespace {

// Up to this size, one request costs less than one for each column.
constexpr uint64_t kLargestReadWhole = uint64_t{1} << 20;

// A column of mostly different values soon does without one.
constexpr int64_t kLargestDictionary = 64 << 10;

constexpr int64_t kGatheredBytes = 256 << 10;

std::shared_ptr<arrow::Buffer> bytes_of(Store& store, const std::string& key, uint64_t offset,
                                        uint64_t size) {
  std::optional<std::string> bytes = store.get(key, offset, size);
  if (!bytes) throw Error(Error::kTable, store.label(key) + " is missing");
  return arrow::Buffer::FromString(std::move(*bytes));
}

// Parquet reads only by position. The store's errors pass through Arrow as they are.
class ObjectInput final : public arrow::io::RandomAccessFile {
 public:
  ObjectInput(Store& store, std::string key, int64_t size)
      : store_(store), key_(std::move(key)), size_(size) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Result<int64_t> Tell() const override { return position_; }

  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return {};
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    const auto bytes = bytes_of(store_, key_, position_, size);
    position_ += bytes->size();
    return bytes;
  }

  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    const auto bytes = checked(Read(size));
    std::memcpy(out, bytes->data(), bytes->size());
    return bytes->size();
  }

 private:
  Store& store_;
  const std::string key_;
  const int64_t size_;
  int64_t position_ = 0;
};

// Closing does not finish the upload, since Arrow also closes what has been given up.
class UploadOutput final : public arrow::io::OutputStream {
 public:
  explicit UploadOutput(std::weak_ptr<Upload> upload) : upload_(std::move(upload)) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return size_; }

  arrow::Status Write(const void* bytes, int64_t size) override {
    if (const auto upload = upload_.lock())
      upload->write({static_cast<const char*>(bytes), static_cast<size_t>(size)});
    size_ += size;
    return {};
  }

 private:
  std::weak_ptr<Upload> upload_;
  int64_t size_ = 0;
};

}  // namespace

// Spark writes timestamps in an old form, whose nanoseconds would overflow.
std::unique_ptr<parquet::arrow::FileReader> read_parquet(Store& store, const std::string& key,
                                                         uint64_t size) {
  std::shared_ptr<arrow::io::RandomAccessFile> input;
  if (size <= kLargestReadWhole) {
    input = std::make_shared<arrow::io::BufferReader>(bytes_of(store, key, 0, 0));
  } else {
    input = std::make_shared<ObjectInput>(store, key, size);
  }
  parquet::ArrowReaderProperties properties;
  properties.set_pre_buffer(false);
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  parquet::arrow::FileReaderBuilder builder;
  const arrow::Status status = builder.Open(input, parquet::ReaderProperties(pool()));
  if (!status.ok())
    throw Error(Error::kTable, store.label(key) + " is damaged: " + status.message());
  return checked(builder.memory_pool(pool())->properties(properties)->Build());
}

std::unique_ptr<parquet::arrow::FileWriter> write_parquet(
    const arrow::Schema& schema, std::shared_ptr<arrow::io::OutputStream> output) {
  parquet::WriterProperties::Builder properties;
  properties.memory_pool(pool())
      ->compression(arrow::Compression::SNAPPY)
      ->dictionary_pagesize_limit(kLargestDictionary)
      ->enable_store_decimal_as_integer();
  // Bounds leave NaN out, and readers that go by them would skip its rows.
  std::shared_ptr<parquet::SchemaDescriptor> stored;
  checked(parquet::arrow::ToParquetSchema(&schema, *properties.build(), &stored));
  for (int index = 0; index < stored->num_columns(); ++index) {
    const parquet::ColumnDescriptor& column = *stored->Column(index);
    if (column.physical_type() == parquet::Type::FLOAT ||
        column.physical_type() == parquet::Type::DOUBLE)
      properties.disable_statistics(column.path());
  }
  return checked(
      parquet::arrow::FileWriter::Open(schema, pool(), std::move(output), properties.build()));
}

std::shared_ptr<arrow::io::OutputStream> output_to(const std::shared_ptr<Upload>& upload) {
  return checked(arrow::io::BufferedOutputStream::Create(kGatheredBytes, pool(),
                                                         std::make_shared<UploadOutput>(upload)));
}

}  // namespace wal2json::command::delta
