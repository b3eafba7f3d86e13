#include "command/destinations/delta/parquet/arrays.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/cast.h>
#include <arrow/util/key_value_metadata.h>

#include "command/destinations/delta/parquet/arrow_files.h"
#include "command/destinations/delta/values/scalars.h"
#include "command/model/literals.h"

namespace wal2json::command::delta {
namespace {

using enum Type::Kind;

// NOLINTBEGIN(misc-no-recursion): as deep as the type
// `last_id` is that of the field before, as in the table's schema.
std::shared_ptr<arrow::DataType> arrow_type(const Type& type, int& last_id);

std::shared_ptr<arrow::Field> numbered_field(const std::string& name, const Type& type,
                                             int& last_id) {
  const auto id = arrow::key_value_metadata({"PARQUET:field_id"}, {std::to_string(++last_id)});
  return arrow::field(name, arrow_type(type, last_id), true, id);
}

std::shared_ptr<arrow::DataType> arrow_type(const Type& type, int& last_id) {
  switch (type.kind) {
    case kString: return arrow::utf8();
    case kBinary: return arrow::binary();
    case kBoolean: return arrow::boolean();
    case kShort: return arrow::int16();
    case kInteger: return arrow::int32();
    case kLong: return arrow::int64();
    case kFloat: return arrow::float32();
    case kDouble: return arrow::float64();
    case kDecimal:
    case kMoney: return arrow::decimal128(type.precision, type.scale);
    case kDate: return arrow::date32();
    case kTimestamp: return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case kLocalTimestamp: return arrow::timestamp(arrow::TimeUnit::MICRO);
    case kArray: return arrow::list(arrow_type(type.parts.front(), last_id));
    case kStruct: break;
  }
  arrow::FieldVector fields;
  for (const Type& part : type.parts)
    fields.push_back(numbered_field(part.stored_name, part, last_id));
  return arrow::struct_(fields);
}

// Each of these adds one value to a builder of its type, and gives whether that is exact.
bool build(arrow::ArrayBuilder& builder, const Type& type, RowBatch::Value text);

bool build_nothing(arrow::ArrayBuilder& builder) {
  checked(builder.AppendNull());
  return false;
}

template <typename Builder>
bool build_exact(arrow::ArrayBuilder& builder, const auto& value) {
  checked(static_cast<Builder&>(builder).Append(value));
  return true;
}

template <typename Builder>
bool build_number(arrow::ArrayBuilder& builder, const auto& nearest) {
  if (!nearest.value) return build_nothing(builder);
  build_exact<Builder>(builder, static_cast<typename Builder::value_type>(*nearest.value));
  return nearest.is_exact;
}

bool build_decimal(arrow::ArrayBuilder& builder, const Nearest<Int128>& nearest) {
  if (!nearest.value) return build_nothing(builder);
  const arrow::Decimal128 number(static_cast<int64_t>(*nearest.value >> 64),
                                 static_cast<uint64_t>(*nearest.value));
  return build_exact<arrow::Decimal128Builder>(builder, number);
}

// Delta's arrays have one dimension, and start at 1.
bool build_array(arrow::ListBuilder& builder, const Type& type, std::string_view text) {
  if (!text.starts_with('{') || text.starts_with("{{")) return build_nothing(builder);
  checked(builder.Append());
  bool is_exact = true;
  for (Literal literal('a', ',', text); literal.next();) {
    if (literal.is_item())
      is_exact &= build(*builder.value_builder(), type.parts.front(), literal.item());
  }
  return is_exact;
}

// A value that is older than one of its fields lacks that.
bool build_struct(arrow::StructBuilder& builder, const Type& type, std::string_view text) {
  if (!text.starts_with('(')) return build_nothing(builder);
  checked(builder.Append());
  bool is_exact = true;
  int field = 0;
  for (Literal literal('c', ',', text); literal.next();) {
    if (!literal.is_item()) continue;
    if (field == builder.num_fields()) return false;
    is_exact &= build(*builder.field_builder(field), type.parts[field], literal.item());
    ++field;
  }
  for (; field < builder.num_fields(); ++field) build_nothing(*builder.field_builder(field));
  return is_exact;
}

bool build(arrow::ArrayBuilder& builder, const Type& type, RowBatch::Value text) {
  if (!text) return !build_nothing(builder);
  switch (type.kind) {
    case kString: return build_exact<arrow::StringBuilder>(builder, *text);
    case kBinary:
      if (!text->starts_with("\\x")) return build_nothing(builder);
      return build_exact<arrow::BinaryBuilder>(builder, from_hex(text->substr(2)));
    case kBoolean:
      if (text != "t" && text != "f") return build_nothing(builder);
      return build_exact<arrow::BooleanBuilder>(builder, text == "t");
    case kShort: return build_number<arrow::Int16Builder>(builder, integer_from(*text, type.kind));
    case kInteger:
      return build_number<arrow::Int32Builder>(builder, integer_from(*text, type.kind));
    case kLong: return build_number<arrow::Int64Builder>(builder, integer_from(*text, type.kind));
    case kFloat: return build_number<arrow::FloatBuilder>(builder, float_from<float>(*text));
    case kDouble: return build_number<arrow::DoubleBuilder>(builder, float_from<double>(*text));
    case kDecimal:
    case kMoney: return build_decimal(builder, decimal_from(*text, type));
    case kDate: return build_number<arrow::Date32Builder>(builder, integer_from(*text, type.kind));
    case kTimestamp:
    case kLocalTimestamp:
      return build_number<arrow::TimestampBuilder>(builder, integer_from(*text, type.kind));
    case kArray: return build_array(static_cast<arrow::ListBuilder&>(builder), type, *text);
    case kStruct: break;
  }
  return build_struct(static_cast<arrow::StructBuilder&>(builder), type, *text);
}

// Each of these adds the text of one value that is not NULL.
void print(const arrow::Array& array, int64_t row, const Type& type, std::string& text);

template <typename Array>
auto value_in(const arrow::Array& array, int64_t row) {
  return static_cast<const Array&>(array).GetView(row);
}

void print_array(const arrow::ListArray& array, int64_t row, const Type& type, std::string& text) {
  std::string item;
  text += '{';
  for (int64_t index = array.value_offset(row); index < array.value_offset(row + 1); ++index) {
    if (index > array.value_offset(row)) text += ',';
    if (array.values()->IsNull(index)) {
      text += "NULL";
    } else {
      print(*array.values(), index, type.parts.front(), item.erase());
      append_element(item, ',', text);
    }
  }
  text += '}';
}

void print_struct(const arrow::StructArray& array, int64_t row, const Type& type,
                  std::string& text) {
  std::string item;
  for (int field = 0; field < array.num_fields(); ++field) {
    text += field == 0 ? '(' : ',';
    if (array.field(field)->IsNull(row)) continue;
    print(*array.field(field), row, type.parts[field], item.erase());
    append_field(item, text);
  }
  text += ')';
}

void print(const arrow::Array& array, int64_t row, const Type& type, std::string& text) {
  switch (type.kind) {
    case kString: return void(text += value_in<arrow::StringArray>(array, row));
    case kBinary:
      return void(text.append("\\x") += to_hex(value_in<arrow::BinaryArray>(array, row)));
    case kBoolean: return void(text += value_in<arrow::BooleanArray>(array, row) ? 't' : 'f');
    case kShort: return append_integer(value_in<arrow::Int16Array>(array, row), type.kind, text);
    case kInteger: return append_integer(value_in<arrow::Int32Array>(array, row), type.kind, text);
    case kLong: return append_integer(value_in<arrow::Int64Array>(array, row), type.kind, text);
    case kFloat: return append_float(value_in<arrow::FloatArray>(array, row), text);
    case kDouble: return append_float(value_in<arrow::DoubleArray>(array, row), text);
    case kDecimal:
    case kMoney: {
      const arrow::Decimal128 number(
          static_cast<const arrow::Decimal128Array&>(array).GetValue(row));
      return append_decimal(Int128{number.high_bits()} << 64 | number.low_bits(), type, text);
    }
    case kDate: return append_integer(value_in<arrow::Date32Array>(array, row), type.kind, text);
    case kTimestamp:
    case kLocalTimestamp:
      return append_integer(value_in<arrow::TimestampArray>(array, row), type.kind, text);
    case kArray: return print_array(static_cast<const arrow::ListArray&>(array), row, type, text);
    case kStruct:
      return print_struct(static_cast<const arrow::StructArray&>(array), row, type, text);
  }
}
// NOLINTEND(misc-no-recursion)

}  // namespace

// The partition's column has no id.
std::shared_ptr<arrow::Field> arrow_field(const Naming& naming, const Type& type) {
  int last_id = naming.id - 1;
  const auto field = numbered_field(naming.stored_name, type, last_id);
  return naming.id != 0 ? field : field->RemoveMetadata();
}

std::shared_ptr<arrow::Array> to_array(const RowBatch& rows, size_t column,
                                       const arrow::Field& field, const Type& type,
                                       std::vector<size_t>& inexact) {
  const auto builder = checked(arrow::MakeBuilder(field.type(), pool()));
  checked(builder->Reserve(static_cast<int64_t>(rows.rows())));
  for (size_t row = 0; row < rows.rows(); ++row) {
    if (!build(*builder, type, rows.at(row, column))) inexact.push_back(row);
  }
  return checked(builder->Finish());
}

void from_array(const arrow::Array& array, const Type& type, RowBatch& rows, size_t column) {
  const auto ours = arrow_field({}, type)->type();
  const auto cast =
      array.type()->Equals(ours) ? nullptr : checked(arrow::compute::Cast(array, ours));
  const arrow::Array& values = cast != nullptr ? *cast : array;
  for (int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) continue;
    rows.write(row, column, [&](std::string& text) { print(values, row, type, text); });
  }
}

}  // namespace wal2json::command::delta
