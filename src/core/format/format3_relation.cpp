#include "wal2json/format/format3_relation.h"

#include <array>

#include "wal2json/format/fields.h"
#include "wal2json/json/escape.h"
#include "wal2json/values/integer.h"

namespace wal2json {
namespace {

constexpr std::array<std::optional<std::string_view>, 4> kGeneratedNames{
    std::nullopt, "stored", "identity always", "identity by default"};

void put_key(Buffer& out, const Table& table, std::span<const ColumnIndex> key) {
  out.put('[');
  for (const ColumnIndex column : key) {
    put_string(out, table.columns[column].name);
    out.put(',');
  }
  out.close_list(']');
}

void put_missing(Buffer& out, const ColumnWriter& writer, Value value) {
  out.put(R"(,"missing":)");
  if (writer.nested != nullptr) {
    if (writer.nested->write(out, value)) return;
    out.put(R"(,"missing_text":)");
  }
  writer.plain->write(out, value);
}

void put_type(Buffer& out, std::string_view name, uint32_t oid, const TypeInfo* info);

// NOLINTBEGIN(misc-no-recursion): whoever makes a TypeInfo bounds its depth
void put_parts_of_type(Buffer& out, const TypeInfo& info) {
  for (const std::string_view label : info.labels) {
    put_string(out, label);
    out.put(',');
  }
  for (const TypePart& part : info.parts) {
    out.put('{');
    if (info.kind == TypeInfo::Kind::kComposite) {
      out.put(R"("name":)");
      put_string(out, part.field);
      out.put(',');
    }
    put_type(out, part.type_name, part.type_oid, part.type_info);
    out.put("},");
  }
}

void put_type(Buffer& out, std::string_view name, uint32_t oid, const TypeInfo* info) {
  constexpr std::array<std::string_view, 6> kOpenings{
      R"("enum","labels":[)",  R"("domain","base":)",        R"("array","element":)",
      R"("range","subtype":)", R"("multirange","subtype":)", R"("composite","fields":[)"};
  out.put(R"("type":)");
  put_string(out, name);
  out.put(R"(,"typeoid":)");
  put_integer(out, oid);
  if (info == nullptr) return;
  const std::string_view opening = kOpenings[static_cast<size_t>(info->kind)];
  out.put(R"(,"typeinfo":{"kind":)");
  out.put(opening);
  put_parts_of_type(out, *info);
  if (opening.ends_with('[')) out.close_list(']');
  out.close_list('}');
}
// NOLINTEND(misc-no-recursion)

void put_column(Buffer& out, const Column& column, MissingValues missing_values) {
  out.put(R"({"name":)");
  put_string(out, column.name);
  out.put(',');
  put_type(out, column.type_name, column.type_oid, column.type_info);
  if (column.scale) {
    out.put(R"(,"scale":)");
    put_integer(out, *column.scale);
  }
  out.put(R"(,"position":)");
  put_integer(out, column.position);
  out.put(R"(,"optional":)");
  out.put_bool(column.optional);
  out.put(R"(,"default":)");
  put_optional_string(out, column.default_expression);
  out.put(R"(,"generated":)");
  put_optional_string(out, kGeneratedNames[static_cast<size_t>(column.generated)]);
  if (!column.hashed.empty()) {
    out.put(R"(,"hashed":)");
    put_string(out, column.hashed);
  }
  if (column.missing && missing_values == MissingValues::kShown) {
    put_missing(out, column.writer, *column.missing);
  }
  out.put('}');
}

}  // namespace

void put_relation_fields(Buffer& out, const Table& table, MissingValues missing_values) {
  out.put(R"(,"identity":)");
  put_string(out, name_of(table.identity));
  out.put(R"(,"key":)");
  put_key(out, table, table.key);
  out.put(R"(,"pk":)");
  put_key(out, table, table.primary_key);
  if (table.row_key) {
    out.put(R"(,"row_key":)");
    put_key(out, table, table.row_key->columns);
    if (table.row_key->is_deferrable) out.put(R"(,"deferrable":true)");
  }
  if (table.partial) out.put(R"(,"partial":true)");
  out.put(R"(,"columns":[)");
  for (const Column& column : table.columns) {
    put_column(out, column, missing_values);
    out.put(',');
  }
  out.close_list(']');
}

}  // namespace wal2json
