#include "command/encodings/debezium/first_key.h"

namespace wal2json::command::debezium {
namespace {

const DataType& without_domains(const DataType& type) {
  const DataType* base = &type;
  while (base->kind == DataType::Kind::kDomain) base = &base->parts.front();
  return *base;
}

std::string_view without_idle_zeros(std::string_view number) {
  if (number.find('.') == std::string_view::npos) return number;
  number = number.substr(0, number.find_last_not_of('0') + 1);
  return number.ends_with('.') ? number.substr(0, number.size() - 1) : number;
}

}  // namespace

FirstKey key_of_table(const TableSchema& schema, std::string opening) {
  FirstKey key{std::move(opening)};
  for (const size_t index : schema.key) {
    const DataType& type = without_domains(schema.columns[index].type);
    key.columns.push_back({schema.columns[index].json_name, type.oid, type.name});
  }
  return key;
}

bool has_same_names(const FirstKey& left, const FirstKey& right) {
  const auto name = &FirstKey::Column::json_name;
  return std::ranges::equal(left.columns, right.columns, {}, name, name);
}

FirstKeyWriter::FirstKeyWriter(const FirstKey& first, const TableSchema& schema, Style style)
    : columns_(with_types_of(first, schema, decimals_), style) {}

// Only numbers and texts are converted. Any other conversion could lose something, such as digits
// of a time, and so could that of text to a decimal.
TableSchema FirstKeyWriter::with_types_of(const FirstKey& first, TableSchema schema,
                                          std::vector<size_t>& decimals) {
  for (size_t place = 0; place < schema.key.size(); ++place) {
    DataType& type = schema.columns[schema.key[place]].type;
    const DataType earlier{.oid = first.columns.at(place).type,
                           .name = first.columns[place].type_name};
    const Family from = family_of(without_domains(type).oid);
    const Family to = family_of(earlier.oid);
    if (from == Family::kOther || to == Family::kOther ||
        without_domains(type).name == earlier.name)
      continue;
    if (from == Family::kText && to == Family::kDecimal) continue;
    if (from == Family::kDecimal) decimals.push_back(schema.key[place]);
    type = earlier;
  }
  return schema;
}

std::string FirstKeyWriter::payload_of(Row row) const {
  for (const size_t index : decimals_)
    row.cells[index].json = without_idle_zeros(row.cells[index].json);
  std::string payload;
  Exceptions exceptions;
  columns_.put_key(payload, row, exceptions);
  return payload;
}

}  // namespace wal2json::command::debezium
