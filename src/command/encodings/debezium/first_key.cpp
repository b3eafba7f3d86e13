#include "command/encodings/debezium/first_key.h"

namespace wal2json::command::debezium {
namespace {

std::string_view without_idle_zeros(std::string_view number) {
  if (number.find('.') == std::string_view::npos) return number;
  number = number.substr(0, number.find_last_not_of('0') + 1);
  return number.ends_with('.') ? number.substr(0, number.size() - 1) : number;
}

FirstKey key_of_table(const TableSchema& schema, std::string opening) {
  FirstKey key{std::move(opening)};
  for (const size_t index : schema.key) {
    const DataType& type = without_domains(schema.columns[index].type);
    key.columns.push_back({schema.columns[index].json_name, type.oid, type.name});
  }
  return key;
}

// Otherwise it is another key altogether.
bool has_same_names(const FirstKey& left, const FirstKey& right) {
  const auto name = &FirstKey::Column::json_name;
  return std::ranges::is_permutation(left.columns, right.columns, {}, name, name);
}

bool has_any_scale(const FirstKey::Column& column) {
  return column.type_name == "numeric";
}

}  // namespace

std::optional<FirstKeyWriter> FirstKeyWriter::of(Topic& topic, const TableSchema& schema,
                                                 const std::string& opening, Style style) {
  const bool has_had_rows = topic.has_rows || topic.discard || !topic.starts.empty();
  if (!has_had_rows) topic.first_keys.clear();
  FirstKey key = key_of_table(schema, opening);
  key.ignores_scale = (!has_had_rows || !topic.first_keys.empty()) &&
                      std::ranges::any_of(key.columns, has_any_scale);
  const auto found = std::ranges::find_if(
      topic.first_keys, [&](const FirstKey& each) { return has_same_names(each, key); });
  const FirstKey& first =
      found != topic.first_keys.end() ? *found : topic.first_keys.emplace_back(key);
  if (first.opening == opening && first.columns == key.columns && !first.ignores_scale)
    return std::nullopt;
  return FirstKeyWriter(first, schema, style);
}

FirstKeyWriter::FirstKeyWriter(const FirstKey& first, const TableSchema& schema, Style style)
    : opening_(first.opening), columns_(with_key_of(first, schema, decimals_), style) {}

// Only numbers and texts are converted. Any other conversion could lose something, such as digits
// of a time, and so could that of text to a decimal.
TableSchema FirstKeyWriter::with_key_of(const FirstKey& first, TableSchema schema,
                                        std::vector<size_t>& decimals) {
  schema.key.clear();
  for (const FirstKey::Column& column : first.columns) {
    const size_t index = schema.key.emplace_back(schema.index_of(column.json_name));
    DataType& type = schema.columns[index].type;
    const Family from = family_of(without_domains(type).oid);
    const Family to = family_of(column.type);
    if (from == Family::kOther || to == Family::kOther) continue;
    if (from == Family::kText && to == Family::kDecimal) continue;
    const bool is_same = without_domains(type).name == column.type_name;
    if (from == Family::kDecimal && (!is_same || (first.ignores_scale && has_any_scale(column))))
      decimals.push_back(index);
    if (!is_same) type = {.oid = column.type, .name = column.type_name};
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
