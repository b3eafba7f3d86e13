#include "command/destinations/delta/values/layout.h"

#include <array>
#include <nlohmann/json.hpp>
#include <span>

namespace wal2json::command::delta {
namespace {

using Document = nlohmann::ordered_json;

constexpr const char* kExactSuffix = "__text";
constexpr const char* kPartitionName = "__partition";

// By Type::Kind, up to the arrays.
constexpr std::array kTypeNames{"string", "binary",    "boolean",      "short", "integer",
                                "long",   "float",     "double",       "",      "",
                                "date",   "timestamp", "timestamp_ntz"};

Field partition_column() {
  return {{kPartitionName, kPartitionName}, 0, {Type::Kind::kLong}};
}

// NOLINTBEGIN(misc-no-recursion): as deep as the type
// `last_id` is that of the field before, and null without column mapping.
Document described_type(const Type& type, int* last_id);

Document described_field(const Naming& naming, const Type& type, int* last_id) {
  Document metadata = Document::object();
  if (last_id != nullptr) {
    metadata = {{"delta.columnMapping.id", ++*last_id},
                {"delta.columnMapping.physicalName", naming.stored_name}};
  }
  return {{"name", naming.name},
          {"type", described_type(type, last_id)},
          {"nullable", true},
          {"metadata", metadata}};
}

Document described_type(const Type& type, int* last_id) {
  if (type.precision > 0) return fmt::format("decimal({},{})", type.precision, type.scale);
  if (type.parts.empty()) return kTypeNames.at(static_cast<size_t>(type.kind));
  if (type.kind == Type::Kind::kArray) {
    return {{"type", "array"},
            {"elementType", described_type(type.parts.front(), last_id)},
            {"containsNull", true}};
  }
  Document fields;
  for (const Type& part : type.parts) {
    fields.push_back(described_field({part.name, part.stored_name}, part, last_id));
  }
  return {{"type", "struct"}, {"fields", fields}};
}
// NOLINTEND(misc-no-recursion)

// Calls `visit` for each column that readers see, in their order.
void for_each_column(auto& fields, const auto& visit) {
  const std::span shown = std::span(fields).first(fields.size() - 1);
  for (auto& field : shown) visit(field, field.type);
  for (auto& field : shown) {
    if (field.exact) visit(*field.exact, Type());
  }
}

}  // namespace

Layout Layout::parse(std::string_view text, const TableSchema& schema) {
  const Document stored = Document::parse(text);
  const auto naming = [](const Document& pair) { return Naming{"", pair.at(0), pair.at(1)}; };
  Layout layout;
  layout.retired_ = stored.at("retired");
  layout.last_id_ = stored.at("last_id");
  for (const Column& column : schema.columns) {
    const Document& entry = stored.at("columns").at(layout.fields_.size());
    layout.fields_.push_back({naming(entry.at(0)), column.position, Type::of(column)});
    if (entry.size() > 1) layout.fields_.back().exact = naming(entry.at(1));
  }
  layout.fields_.push_back(partition_column());
  layout.give_names(schema);
  return layout;
}

std::string Layout::json() const {
  const auto pair = [](const Naming& naming) {
    return Document::array({naming.stored_name, naming.id});
  };
  Document columns = Document::array();
  for (const Field& field : std::span(fields_).first(partition_field())) {
    columns.push_back(Document::array({pair(field)}));
    if (field.exact) columns.back().push_back(pair(*field.exact));
  }
  return Document{{"columns", columns}, {"retired", retired_}, {"last_id", last_id_}}.dump();
}

Layout Layout::following(const TableSchema& schema, bool keeps_files) const {
  Layout next;
  next.last_id_ = last_id_;
  for (const Column& column : schema.columns) {
    Field field{{}, column.position, Type::of(column)};
    const Field* earlier = at_position(column.position);
    if (earlier != nullptr && earlier->type == field.type) {
      field = *earlier;
    } else {
      field.id = next.last_id_ + 1;
      next.last_id_ = field.id + field.type.count_fields();
    }
    next.fields_.push_back(std::move(field));
  }
  next.fields_.push_back(partition_column());
  if (keeps_files) {
    next.retired_ = retired_;
    for (const Field& field : std::span(fields_).first(partition_field())) {
      if (next.at_position(field.position) != nullptr) continue;
      next.retired_.push_back(field.stored_name);
      if (field.exact) next.retired_.push_back(field.exact->stored_name);
    }
  } else {
    for_each_column(next.fields_, [](Naming& naming, const Type&) { naming.stored_name.clear(); });
  }
  next.give_names(schema);
  next.give_stored_names();
  return next;
}

bool Layout::needs_rewrite_for(const TableSchema& schema) const {
  return std::ranges::any_of(schema.columns, [&](const Column& column) {
    const Field* field = at_position(column.position);
    return field == nullptr ? column.has_missing_value : field->type != Type::of(column);
  });
}

const Field* Layout::at_position(uint64_t position) const {
  const auto found = std::ranges::find(fields_, position, &Field::position);
  return found != fields_.end() ? &*found : nullptr;
}

// The source's own columns have the first choice.
void Layout::give_names(const TableSchema& schema) {
  Names names;
  for (size_t index = 0; index < partition_field(); ++index) {
    fields_[index].name = names.take_like(schema.columns[index].name, fields_[index].position);
  }
  for (Field& field : fields_) {
    if (field.exact) field.exact->name = names.take_like(field.name + kExactSuffix, field.position);
  }
}

void Layout::give_stored_names() {
  Names names;
  names.take(kPartitionName);
  for (const std::string& name : retired_) names.take(name);
  for_each_column(fields_, [&](Naming& naming, const Type&) { names.take(naming.stored_name); });
  for_each_column(fields_, [&](Naming& naming, const Type&) {
    if (naming.stored_name.empty()) naming.stored_name = names.take_stored(naming.name, naming.id);
  });
}

void Layout::add_exact_column(size_t field) {
  TableSchema named;
  for (const Field& each : fields_) named.columns.push_back({.name = each.name});
  fields_[field].exact = Naming{.id = ++last_id_};
  give_names(named);
  give_stored_names();
}

bool Layout::needs_column_mapping() const {
  const auto is_mapped = [](const auto& named) { return named.name != named.stored_name; };
  bool is_needed = false;
  for_each_column(fields_, [&](const Naming& naming, const Type& type) {
    is_needed |= is_mapped(naming) || type.has_any(is_mapped);
  });
  return is_needed;
}

bool Layout::has_local_timestamp() const {
  const auto is_one = [](const Type& type) { return type.kind == Type::Kind::kLocalTimestamp; };
  return std::ranges::any_of(fields_,
                             [&](const Field& field) { return field.type.has_any(is_one); });
}

// A Delta table needs a column, so a table that has none shows one that is always NULL.
std::string Layout::schema_string(bool has_column_mapping) const {
  Document fields;
  const auto add = [&](const Naming& naming, const Type& type) {
    int last_id = naming.id - 1;
    fields.push_back(described_field(naming, type, has_column_mapping ? &last_id : nullptr));
  };
  for_each_column(fields_, add);
  if (fields.empty()) add({"__none", "__none", last_id_ + 1}, Type());
  return Document{{"type", "struct"}, {"fields", fields}}.dump();
}

}  // namespace wal2json::command::delta
