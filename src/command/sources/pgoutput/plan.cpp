#include "command/sources/pgoutput/plan.h"

#include "command/sources/pgoutput/type_infos.h"
#include "wal2json/json/escape.h"

namespace wal2json::command::pgoutput {
namespace {

Generated generation_of(const ColumnFacts& column) {
  if (column.generated != '\0') return Generated::kStored;
  if (column.identity == 'a') return Generated::kIdentityAlways;
  return column.identity == 'd' ? Generated::kIdentityByDefault : Generated::kNo;
}

// Only a name that is one quoted identifier loses its quotes.
std::string without_identifier_quotes(const std::string& name) {
  if (!name.starts_with('"')) return name;
  std::string bare;
  for (size_t place = 1; place + 1 < name.size(); ++place) {
    if (name[place] == '"' && name[++place] != '"') return name;
    bare += name[place];
  }
  return bare;
}

std::string type_name_of(const ColumnFacts& column, TypeNaming naming) {
  if (naming == TypeNaming::kNone) return "";
  const bool is_as_given = naming == TypeNaming::kExact || naming == TypeNaming::kInternal;
  return is_as_given ? column.type_name : without_identifier_quotes(column.type_name);
}

bool shows_scale(const Shape& shape) {
  const bool is_array = shape.facts != nullptr && shape.facts->kind == 'a';
  return (is_array ? *shape.parts.front() : shape).type == oids::kMoney;
}

struct TextWriter : ValueWriter {
  TextWriter(const Setup& setup, const Shape& shape) : setup(setup), shape(shape) {}

  const Setup& setup;
  const Shape& shape;

 protected:
  ~TextWriter() = default;
};

struct Format3Writer final : TextWriter {
  using TextWriter::TextWriter;

  void write(Buffer& out, Value value) const override {
    put_format3_value(out, shape, text_of(value), setup.options.big_numbers_as_string);
  }
};

struct ClassicWriter final : TextWriter {
  ClassicWriter(const Setup& setup, const Shape& shape, Oid type)
      : TextWriter(setup, shape), type(type) {}

  void write(Buffer& out, Value value) const override {
    put_classic_value(out, type, shape, text_of(value), setup.options.numeric_data_types_as_string);
  }

  const Oid type;
};

struct HashWriter final : TextWriter {
  using TextWriter::TextWriter;

  void write(Buffer& out, Value value) const override {
    std::string room;
    put_string(out, setup.hasher.hash(true_text(shape, text_of(value), room)));
  }
};

struct JsonWriter final : NestedWriter {
  explicit JsonWriter(const Shape& shape) : shape(shape) {}

  bool write(Buffer& out, Value value) const override {
    return put_nested_value(out, shape, text_of(value));
  }

  const Shape& shape;
};

}  // namespace

Plan::Plan(const Setup& setup, Emitter& emitter, Outline table_outline, Tuples tuples)
    : outline(std::move(table_outline)), setup_(setup), shapes_(*outline.table, setup.money_scale) {
  choose_sources(tuples);
  identity = {.kind = outline.identity,
              .key = outline.identity_key,
              .primary_key = outline.primary_key,
              .primary_key_is_deferrable = outline.primary_key_is_deferrable};

  TypeInfos infos(*outline.table);
  std::vector<core::Column> columns;
  for (const ColumnFacts& column : outline.columns) {
    columns.push_back(describe(column));
    if (setup.traits.follows_schema && column.treatment == Treatment::kSend) {
      columns.back().type_info = infos.to_send(column.type, column.type_name);
    }
  }
  core::Table table{.schema = outline.root->schema,
                    .name = outline.root->name,
                    .oid = outline.root->oid,
                    .identity = outline.declared,
                    .partial = outline.is_partial,
                    .columns = columns,
                    .key = outline.key};
  // As the original wal2json does.
  if (!outline.primary_key_is_deferrable || setup.traits.lists_deferrable_keys || setup.major >= 18)
    table.primary_key = outline.primary_key;
  if (setup.options.include_row_key)
    table.row_key = {outline.row_key, outline.row_key_is_deferrable};
  layout = &emitter.compile(table, arena_);

  if (const RelationEmitter* relations = emitter.relations())
    description = digest(relations->description(*layout)) ^ table.oid;
}

void Plan::choose_sources(Tuples tuples) {
  std::map<int, uint16_t> places;
  for (const ColumnFacts& column :
       tuples == Tuples::kSent ? outline.columns : outline.table->columns) {
    if (column.is_published) places[column.number] = static_cast<uint16_t>(width++);
  }
  varlena_types_.resize(width);
  for (const ColumnFacts& column : outline.columns) {
    const Shape& shape = shapes_.of(column.type);
    sources.push_back(places.at(column.number));
    if (column.is_varlena) varlena_types_[sources.back()] = shape.type;
    if (setup_.traits.follows_schema && (column.is_required || shape.can_be_altered)) {
      checks_.push_back({sources.back(), &column, &shape});
    }
  }
  sends_tuple_as_is = sources.size() == width && std::ranges::is_sorted(sources);
}

core::Column Plan::describe(const ColumnFacts& column) {
  const FormatTraits& traits = setup_.traits;
  const Shape& shape = shapes_.of(column.type);
  core::Column shown{
      .name = column.name, .position = column.position, .optional = !column.is_required};
  if (traits.shows_missing_values && column.missing) {
    shown.missing = value_of(arena_.make<std::string_view>(*column.missing));
  }
  if (column.treatment == Treatment::kHash) {
    shown.type_name = traits.type_naming != TypeNaming::kNone ? "text" : "";
    shown.type_oid = oids::kText;
    shown.hashed = arena_.copy(setup_.hasher.fingerprint());
    shown.writer = {&arena_.make<HashWriter>(setup_, shape)};
    return shown;
  }
  shown.type_name = arena_.copy(type_name_of(column, traits.type_naming));
  shown.type_oid = column.shown_type;
  shown.generated = generation_of(column);
  if (shows_scale(shape)) shown.scale = setup_.money_scale;
  if (traits.shows_defaults) shown.default_expression = column.default_expression;
  if (!traits.nests_values) {
    shown.writer = {&arena_.make<ClassicWriter>(setup_, shape, column.shown_type)};
  } else {
    shown.writer = {&arena_.make<Format3Writer>(setup_, shape),
                    shape.is_json() ? &arena_.make<JsonWriter>(shape) : nullptr};
  }
  return shown;
}

size_t Plan::size_of(std::string_view text, size_t place) const {
  const Oid type = varlena_types_[place];
  if (type == oids::kBytea) return std::max<size_t>(text.size() / 2, 1) - 1;
  return type != 0 ? text.size() : 0;
}

bool Plan::allows(const Tuple& row, std::set<int>* null_columns) const {
  bool is_allowed = true;
  for (const auto& [place, column, shape] : checks_) {
    if (row.is_null(place) && column->is_required) [[unlikely]] {
      if (null_columns != nullptr) null_columns->insert(column->number);
      is_allowed = false;
    } else if (shape->can_be_altered && row.has_value(place)) {
      is_allowed &= shape->fits(row.text(place));
    }
  }
  return is_allowed;
}

}  // namespace wal2json::command::pgoutput
