#include "reader/encodings/debezium/rows.h"

#include <algorithm>
#include <cstring>

#include "reader/base/process.h"

namespace wal2json::reader::debezium {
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

std::optional<Schema> put_array(std::string& out, const Type& type, std::string_view value) {
  std::string from_literal;
  if (value.starts_with('"')) {
    value = from_literal = array_from_literal(json::to_string(value), type.delimiter);
  }
  const size_t start = out.size();
  const size_t dimensions = value.find_first_not_of('[');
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
  return schema.with("field", concat("\"", name, "\"")).text(is_optional);
}

}  // namespace

Columns::Columns(const Table& table, Style style) {
  for (const std::string_view column : json::elements(json::find(table.description, "columns"))) {
    all_.push_back(columns_.size());
    columns_.push_back(compile(column, style));
    has_json_ |= columns_.back().type.convert == put_json;
  }
  for (const std::string& name : table.key) key_.push_back(index_of(bare(name), 0));
}

Columns::Column Columns::compile(std::string_view described, Style style) {
  const std::string_view name = json::find(described, "name");
  Column column{.name = std::string(bare(name)),
                .label = concat(",", name, ":"),
                .type = type_of(described, style),
                .is_optional = json::find(described, "optional") == "true"};
  const Type& type = column.type;
  Schema schema = type.is_array ? Schema::of_array(type.schema) : type.schema;
  column.made_up = type.is_array ? "[]" : type.zero;

  const std::string_view expression = json::find(described, "default");
  if (expression.starts_with('"') && json::find(described, "generated") == "null") {
    if (std::string value = default_of(type, json::to_string(expression)); !value.empty()) {
      schema = schema.with("default", value);
      column.made_up = std::move(value);
    }
  }
  if (column.is_optional) column.made_up = "null";
  column.field = field_schema(schema, column.name, column.is_optional);
  column.placeholder = placeholder_of(type);
  return column;
}

size_t Columns::index_of(std::string_view name, size_t guess) const {
  if (guess < columns_.size() && columns_[guess].name == name) return guess;
  const auto found = std::ranges::find(columns_, name, &Column::name);
  if (found != columns_.end()) return found - columns_.begin();
  throw Fault(Fault::kLasting, concat("column ", in_quotes(name), " has not been described"));
}

// The first row comes right after the table's name.
void Columns::read(const Record& record, Row& old_row, Row& new_row) const {
  const std::string& name = record.table->fields;
  const std::string_view rest = record.text.substr(record.text.find(name) + name.size());
  const bool is_whole = rest.starts_with(R"(,"old":)");

  old_row.kind = new_row.kind = Row::Kind::kNone;
  if (is_whole || rest.starts_with(R"(,"key":)")) {
    read_row(rest.substr(rest.find('{')), is_whole ? Row::Kind::kWhole : Row::Kind::kKey, old_row);
  }
  if (rest.starts_with(R"(,"new":)")) {
    read_row(rest.substr(rest.find('{')), Row::Kind::kWhole, new_row);
  } else if (record.action != Action::kDelete) {
    read_row(json::Members(record.text).skip_to("new"), Row::Kind::kWhole, new_row);
  }
  if (has_json_ && memmem(rest.data(), rest.size(), "_text\":{", 8) != nullptr) {
    read_exact_texts(json::find(record.text, is_whole ? "old_text" : "key_text"), old_row);
    read_exact_texts(json::find(record.text, "new_text"), new_row);
  }
  // A partition's identity may lack its root's key, which must never be made up.
  if (!key_.empty() && !has_key_in(old_row)) old_row.kind = Row::Kind::kNone;
}

void Columns::read_row(std::string_view text, Row::Kind kind, Row& row) const {
  row.kind = kind;
  row.cells.assign(columns_.size(), {});
  json::Members members(text);
  size_t index = 0;
  for (json::Member member; members.next(member); ++index) {
    index = index_of(member.name, index);
    row.cells[index].value = member.value;
  }
}

void Columns::read_exact_texts(std::string_view texts, Row& row) const {
  json::Members members(texts);
  for (json::Member member; members.next(member);) {
    row.cells[index_of(member.name, 0)] = {member.value, true};
  }
}

void Columns::put_row(std::string& out, const Row& row, Misfits& misfits) const {
  if (row.kind == Row::Kind::kNone) {
    out += "null";
  } else {
    put_struct(out, all_, row, misfits);
  }
}

bool Columns::has_key_in(const Row& row) const {
  const auto is_absent = [&](size_t index) { return row.cells[index].value.empty(); };
  return row.kind != Row::Kind::kNone && !key_.empty() && std::ranges::none_of(key_, is_absent);
}

bool Columns::keys_differ(const Row& left, const Row& right) const {
  const auto differs = [&](size_t at) { return left.cells[at].value != right.cells[at].value; };
  return has_key_in(left) && has_key_in(right) && std::ranges::any_of(key_, differs);
}

void Columns::put_key(std::string& out, const Row& row, Misfits& misfits) const {
  put_struct(out, key_, row, misfits);
}

void Columns::put_struct(std::string& out, std::span<const size_t> indexes, const Row& row,
                         Misfits& misfits) const {
  const size_t start = out.size();
  for (const size_t index : indexes) {
    const Column& column = columns_[index];
    const Row::Cell& cell = row.cells[index];
    out += column.label;
    if (cell.value.empty() && row.kind == Row::Kind::kKey) {
      out += column.made_up;
    } else if (const std::optional<Schema> other = put_value(out, column, cell)) {
      misfits[index] =
          field_schema(*other, column.name, column.is_optional || cell.value == "null");
    }
  }
  if (indexes.empty()) out += ',';
  out[start] = '{';
  out += '}';
}

// Gives the schema that the value needs, if that is not the column's.
std::optional<Schema> Columns::put_value(std::string& out, const Column& column, Row::Cell cell) {
  const Type& type = column.type;
  if (cell.value.empty()) {
    out += column.placeholder.value_or(json::quote(kUnavailable));
    return column.placeholder ? std::nullopt : std::optional(Schema::of("string"));
  }
  if (cell.is_exact_text || cell.value == "null") {
    out += cell.value;
    // A NOT NULL constraint that has not been validated lets older rows keep their NULLs.
    if (cell.is_exact_text || column.is_optional) return std::nullopt;
    return type.is_array ? Schema::of_array(type.schema) : type.schema;
  }
  if (type.is_array) return put_array(out, type, cell.value);
  const size_t start = out.size();
  if (type.convert(out, cell.value, type.modifier)) return std::nullopt;
  out.resize(start);
  put_text(out, cell.value, 0);
  return Schema::of("string");
}

Schema Columns::schema_of(std::span<const size_t> indexes, const Misfits& misfits) const {
  std::string fields;
  for (const size_t index : indexes) {
    const auto misfit = misfits.find(index);
    add_item(fields, misfit != misfits.end() ? misfit->second : columns_[index].field);
  }
  return Schema::of_struct(fields);
}

}  // namespace wal2json::reader::debezium
