#include "command/encodings/debezium/rows.h"

#include <algorithm>

namespace wal2json::command::debezium {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): an array has at most six dimensions
bool put_elements(std::string& out, std::string_view array, Converter* convert, int modifier) {
  out += '[';
  for (const std::string_view element : json::elements(array)) {
    if (out.back() != '[') out += ',';
    if (element == "null") {
      out += element;
    } else if (!(element.starts_with('[') ? put_elements(out, element, convert, modifier)
                                          : convert(out, element, modifier))) {
      return false;
    }
  }
  out += ']';
  return true;
}

std::string array_in(std::string_view literal, const Type& type) {
  return array_from_literal(json::to_string(literal), type.delimiter);
}

// All elements in one dimension, with null for any that does not fit.
// NOLINTNEXTLINE(misc-no-recursion): an array has at most six dimensions
void add_flattened(std::string& elements, std::string_view array, const Type& type) {
  for (const std::string_view element : json::elements(array)) {
    if (element.starts_with('[')) {
      add_flattened(elements, element, type);
      continue;
    }
    std::string value;
    add_item(elements,
             element != "null" && type.convert(value, element, type.modifier) ? value : "null");
  }
}

// A composite is a string that has its fields' names.
std::string field_names_in(
    const DataType& type) {  // NOLINT(misc-no-recursion): as deep as the type
  std::string names;
  if (type.kind == DataType::Kind::kComposite)
    names = fmt::format("{}", fmt::join(type.labels, ","));
  for (const DataType& part : type.parts) names += field_names_in(part);
  return names;
}

std::optional<Schema> put_array(std::string& out, const Type& type, std::string_view value) {
  std::string from_literal;
  if (value.starts_with('"')) value = from_literal = array_in(value, type);
  const size_t start = out.size();
  const size_t dimensions = std::min(value.find_first_not_of('['), value.size());
  const bool fits = put_elements(out, value, type.convert, type.modifier);
  if (fits && dimensions == 1) return std::nullopt;
  if (!fits) {
    out.resize(start);
    put_elements(out, value, put_text, 0);
  }
  Schema schema = fits ? type.schema : Schema::of("string");
  for (size_t level = 0; level < dimensions; ++level) schema = Schema::of_array(schema);
  return schema;
}

std::string field_schema(const Schema& schema, std::string_view name, bool is_optional) {
  return schema.with("field", fmt::format(R"("{}")", name)).text(is_optional);
}

}  // namespace

Columns::Columns(const TableSchema& table, Style style) : key_(table.key) {
  for (const Column& column : table.columns) {
    all_.push_back(fields_.size());
    fields_.push_back(compile(column, style));
  }
  for (const size_t index : key_) fields_[index].keeps_type = false;
}

Columns::Field Columns::compile(const Column& column, Style style) {
  Field field{.name = column.json_name,
              .label = fmt::format(R"(,"{}":)", column.json_name),
              .type = type_of(column, style),
              .is_optional = column.is_optional,
              .keeps_type = style == Style::kWithSchemas};
  const Type& type = field.type;
  Schema schema = type.is_array ? Schema::of_array(type.schema) : type.schema;
  field.made_up = type.is_array ? "[]" : type.zero;

  if (column.default_expression && column.generated == Column::Generated::kNo) {
    if (std::string value = default_of(type, column); !value.empty()) {
      schema = schema.with("default", value);
      field.made_up = std::move(value);
    }
  }
  if (field.is_optional) field.made_up = "null";
  field.schema = field_schema(schema, field.name, field.is_optional);
  field.placeholder = placeholder_of(type);
  field.digest = digest(fmt::format("{} {} {} {} {} {}", field.label, type.schema.head, type.zero,
                                    type.modifier, type.is_array, field_names_in(column.type)));
  return field;
}

void Columns::put_row(std::string& out, const Row& row, Exceptions& exceptions) const {
  if (row.kind == Row::Kind::kNone) {
    out += "null";
  } else {
    put_struct(out, all_, row, exceptions);
  }
}

bool Columns::has_key_in(const Row& row) const {
  const auto is_absent = [&](size_t index) { return !row.cells[index].is_sent(); };
  return row.kind != Row::Kind::kNone && !key_.empty() && std::ranges::none_of(key_, is_absent);
}

bool Columns::has_null_in_key(const Row& row) const {
  return std::ranges::any_of(key_,
                             [&](size_t at) { return row.cells[at].kind == Cell::Kind::kNull; });
}

bool Columns::keys_differ(const Row& left, const Row& right) const {
  const auto differs = [&](size_t at) { return left.cells[at].json != right.cells[at].json; };
  return has_key_in(left) && has_key_in(right) && std::ranges::any_of(key_, differs);
}

bool Columns::has_unchanged_value(const Row& row) {
  return std::ranges::find(row.cells, Cell::Kind::kUnchanged, &Cell::kind) != row.cells.end();
}

bool Columns::needs_unchanged_values(const Row& old_row, const Row& new_row) const {
  for (const size_t index : all_) {
    if (new_row.cells[index].kind != Cell::Kind::kUnchanged) continue;
    if (!fields_[index].placeholder.is_debeziums || keys_differ(old_row, new_row)) return true;
  }
  return false;
}

void Columns::put_key(std::string& out, const Row& row, Exceptions& exceptions) const {
  put_struct(out, key_, row, exceptions);
}

void Columns::put_struct(std::string& out, std::span<const size_t> indexes, const Row& row,
                         Exceptions& exceptions) const {
  const size_t start = out.size();
  for (const size_t index : indexes) {
    const Field& field = fields_[index];
    const Cell& cell = row.cells[index];
    const size_t value_start = out.append(field.label).size();
    if (!cell.is_sent()) {
      out += row.kind == Row::Kind::kKey ? field.made_up : field.placeholder.json;
      continue;
    }
    const std::optional<Schema> other = put_value(out, field, cell);
    if (!other) continue;
    const bool is_null = cell.kind == Cell::Kind::kNull;
    if (field.keeps_type && !is_null) {
      out.resize(value_start);
      put_inexact_value(out, field, cell.json);
      exceptions.inexact.push_back(index);
    } else {
      exceptions.schemas[index] = field_schema(*other, field.name, field.is_optional || is_null);
    }
  }
  if (indexes.empty()) out += ',';
  out[start] = '{';
  out += '}';
}

void Columns::put_inexact_value(std::string& out, const Field& field, std::string_view value) {
  if (!field.type.is_array) {
    out += field.is_optional ? "null" : field.type.zero;
    return;
  }
  std::string elements;
  add_flattened(elements, value.starts_with('"') ? array_in(value, field.type) : value, field.type);
  out += fmt::format("[{}]", elements);
}

// Gives the schema that the value needs, if that is not the column's.
std::optional<Schema> Columns::put_value(std::string& out, const Field& field, Cell cell) {
  const Type& type = field.type;
  if (cell.is_exact_text || cell.kind == Cell::Kind::kNull) {
    out += cell.json;
    // A NOT NULL constraint that has not been validated lets older rows keep their NULLs.
    if (cell.is_exact_text || field.is_optional) return std::nullopt;
    return type.is_array ? Schema::of_array(type.schema) : type.schema;
  }
  if (type.is_array) return put_array(out, type, cell.json);
  const size_t start = out.size();
  if (type.convert(out, cell.json, type.modifier)) return std::nullopt;
  out.resize(start);
  put_text(out, cell.json, 0);
  return Schema::of("string");
}

Schema Columns::schema_of(std::span<const size_t> indexes, const FieldSchemas& overrides) const {
  std::string fields;
  for (const size_t index : indexes) {
    const auto other = overrides.find(index);
    add_item(fields, other != overrides.end() ? other->second : fields_[index].schema);
  }
  return Schema::of_struct(fields);
}

}  // namespace wal2json::command::debezium
