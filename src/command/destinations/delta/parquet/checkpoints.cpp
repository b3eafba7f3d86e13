#include "command/destinations/delta/parquet/checkpoints.h"

#include <arrow/builder.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/table.h>

#include <nlohmann/json.hpp>

#include "command/destinations/delta/parquet/arrow_files.h"

namespace wal2json::command::delta {
namespace {

using Json = nlohmann::json;

std::shared_ptr<arrow::DataType> type_of_actions() {
  using arrow::struct_;
  const auto& text = arrow::utf8();
  const auto& number = arrow::int64();
  const auto& small = arrow::int32();
  const auto& flag = arrow::boolean();
  const auto texts = arrow::list(text);
  const auto map = arrow::map(text, text);
  const auto vector = struct_({{"storageType", text},
                               {"pathOrInlineDv", text},
                               {"offset", small},
                               {"sizeInBytes", small},
                               {"cardinality", number}});
  return struct_({
      {"txn", struct_({{"appId", text}, {"version", number}, {"lastUpdated", number}})},
      {"add", struct_({{"path", text},
                       {"partitionValues", map},
                       {"size", number},
                       {"modificationTime", number},
                       {"dataChange", flag},
                       {"stats", text},
                       {"deletionVector", vector}})},
      {"remove", struct_({{"path", text},
                          {"deletionTimestamp", number},
                          {"dataChange", flag},
                          {"deletionVector", vector}})},
      {"metaData", struct_({{"id", text},
                            {"name", text},
                            {"description", text},
                            {"format", struct_({{"provider", text}, {"options", map}})},
                            {"schemaString", text},
                            {"partitionColumns", texts},
                            {"configuration", map},
                            {"createdTime", number}})},
      {"protocol", struct_({{"minReaderVersion", small},
                            {"minWriterVersion", small},
                            {"readerFeatures", texts},
                            {"writerFeatures", texts}})},
  });
}

// NOLINTBEGIN(misc-no-recursion): as deep as an action
void append_json(arrow::ArrayBuilder& builder, const Json& value);

void append_object(arrow::StructBuilder& builder, const Json& object) {
  checked(builder.Append());
  const auto type = builder.type();
  for (int field = 0; field < builder.num_fields(); ++field) {
    append_json(*builder.field_builder(field), object.value(type->field(field)->name(), Json()));
  }
}

void append_map(arrow::MapBuilder& builder, const Json& object) {
  checked(builder.Append());
  for (const auto& [name, value] : object.items()) {
    append_json(*builder.key_builder(), name);
    append_json(*builder.item_builder(), value);
  }
}

void append_json(arrow::ArrayBuilder& builder, const Json& value) {
  if (value.is_null()) return checked(builder.AppendNull());
  if (auto* object = dynamic_cast<arrow::StructBuilder*>(&builder))
    return append_object(*object, value);
  if (auto* map = dynamic_cast<arrow::MapBuilder*>(&builder)) return append_map(*map, value);
  if (auto* list = dynamic_cast<arrow::ListBuilder*>(&builder)) {
    checked(list->Append());
    for (const Json& item : value) append_json(*list->value_builder(), item);
    return;
  }
  const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  checked(builder.AppendScalar(*checked(arrow::Scalar::Parse(builder.type(), text))));
}

// Null for a type that no action needs.
Json json_of(const arrow::Scalar& value);

Json json_of_items(const arrow::BaseListScalar& list) {
  const bool is_map = list.type->id() == arrow::Type::MAP;
  Json items = is_map ? Json::object() : Json::array();
  for (int64_t index = 0; index < list.value->length(); ++index) {
    const auto item = checked(list.value->GetScalar(index));
    if (is_map) {
      const auto& pair = static_cast<const arrow::StructScalar&>(*item).value;
      items[pair[0]->ToString()] = json_of(*pair[1]);
    } else {
      items.push_back(json_of(*item));
    }
  }
  return items;
}

Json json_of(const arrow::Scalar& value) {
  if (!value.is_valid) return {};
  if (const auto* text = dynamic_cast<const arrow::BaseBinaryScalar*>(&value)) return text->view();
  if (const auto* list = dynamic_cast<const arrow::BaseListScalar*>(&value))
    return json_of_items(*list);
  if (const auto* object = dynamic_cast<const arrow::StructScalar*>(&value)) {
    Json members = Json::object();
    for (int field = 0; field < value.type->num_fields(); ++field) {
      Json member = json_of(*object->value[field]);
      if (!member.is_null()) members[value.type->field(field)->name()] = std::move(member);
    }
    return members;
  }
  const bool is_plain =
      arrow::is_integer(value.type->id()) || value.type->id() == arrow::Type::BOOL;
  return is_plain ? Json::parse(value.ToString()) : Json();
}
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string checkpoint_bytes(const std::vector<Json>& actions) {
  const auto builder = checked(arrow::MakeBuilder(type_of_actions(), pool()));
  for (const Json& action : actions) append_json(*builder, action);
  const auto batch = checked(arrow::RecordBatch::FromStructArray(checked(builder->Finish())));
  const auto output = checked(arrow::io::BufferOutputStream::Create(0, pool()));
  const auto writer = write_parquet(*batch->schema(), output);
  checked(writer->WriteRecordBatch(*batch));
  checked(writer->Close());
  return checked(output->Finish())->ToString();
}

void read_checkpoint(Store& store, const std::string& key, uint64_t size,
                     const std::function<void(const Json&)>& take) try {
  const auto reader = read_parquet(store, key, size);
  const auto batches = checked(reader->GetRecordBatchReader());
  while (const auto batch = checked(batches->Next())) {
    const auto rows = checked(batch->ToStructArray());
    for (int64_t row = 0; row < rows->length(); ++row)
      take(json_of(*checked(rows->GetScalar(row))));
  }
} catch (const parquet::ParquetException& error) {
  throw Error(Error::kTable, error.what());
}

}  // namespace wal2json::command::delta
