#include "plugin/plan/type_describer.h"

#include "plugin/server/catalog.h"
#include "plugin/server/digest.h"
#include "plugin/server/versions.h"
#include "plugin/values/format3_writers.h"

extern "C" {
#include "catalog/pg_enum.h"
}

namespace wal2json {
namespace {

const TypeInfo* make_info(const TypeInfo& info) {
  return &(temporary_array<TypeInfo>(1)[0] = info);
}

}  // namespace

const TypeInfo* TypeDescriber::Description::info_to_send() const {
  return depth <= kMostNestedTypes && labels + parts <= kMostItemsInType ? info : nullptr;
}

// NOLINTBEGIN(misc-no-recursion): the server's stack check bounds it
TypeDescriber::Description TypeDescriber::describe(Oid type, int32 modifier) {
  check_stack_depth();
  const auto known = std::ranges::find(known_.items(), type, &Known::type);
  if (known != known_.items().end()) return known->description;
  const FormData_pg_type row = read_type(type);
  const Description description = read(row, modifier);
  // An array's modifier is that of its elements.
  if (row.typoutput != F_ARRAY_OUT || row.typtype == TYPTYPE_DOMAIN) {
    known_.push_back({type, description});
  }
  return description;
}

TypeDescriber::Description TypeDescriber::read(const FormData_pg_type& type, int32 modifier) {
  using Kind = TypeInfo::Kind;
  switch (type.typtype) {
    case TYPTYPE_ENUM: return of_enum(type.oid);
    case TYPTYPE_COMPOSITE: return of_composite(type.typrelid);
    case TYPTYPE_DOMAIN: return of_one_part(Kind::kDomain, type.typbasetype, type.typtypmod);
    case TYPTYPE_RANGE: return of_one_part(Kind::kRange, get_range_subtype(type.oid), -1);
    case TYPTYPE_BASE:
      if (type.typoutput == F_ARRAY_OUT) return of_one_part(Kind::kArray, type.typelem, modifier);
      return {.may_be_literal = Format3Writers::cannot_be_nested(type.oid)};
    default:
      const Oid range = range_of_multirange(type.oid);
      if (!OidIsValid(range)) return {};
      return of_one_part(Kind::kMultirange, get_range_subtype(range), -1);
  }
}

TypeDescriber::Description TypeDescriber::of_enum(Oid type) {
  dependencies_.on_any_row_of(ENUMOID);
  Vector<std::string_view> labels;
  scan_catalog(
      EnumRelationId, EnumTypIdSortOrderIndexId, {{Anum_pg_enum_enumtypid, type}},
      [&](HeapTuple row) {
        const auto& value = fields_of<FormData_pg_enum>(row);
        labels.push_back(pstrdup(NameStr(value.enumlabel)));
        embedded_names_.push_back({value.oid, Digest().add(labels.items().back()).value()});
      });
  return {.info = make_info({.kind = TypeInfo::Kind::kEnum, .labels = labels.items()}),
          .labels = labels.items().size(),
          .depth = 1};
}

// The server renames a field when it is dropped, so a drop shows as a changed name too.
TypeDescriber::Description TypeDescriber::of_composite(Oid relation) {
  dependencies_.on_relation(relation);
  composites_.push_back(relation);
  TupleDesc descriptor = with_relation(
      relation, [](Relation opened) { return CreateTupleDescCopy(RelationGetDescr(opened)); });
  Description description{.depth = 1};
  Vector<TypePart> fields;
  for (int index = 0; index < descriptor->natts; ++index) {
    const FormData_pg_attribute* field = TupleDescAttr(descriptor, index);
    embedded_names_.push_back({uint64{relation} << 32 | static_cast<uint64>(index),
                               Digest().add(NameStr(field->attname)).value()});
    if (field->attisdropped) continue;
    fields.push_back(add_part(description, field->atttypid, field->atttypmod));
    fields.items().back().field = NameStr(field->attname);
  }
  description.shape = Digest(description.shape).add_bytes_of(fields.items().size()).value();
  description.info = make_info({.kind = TypeInfo::Kind::kComposite, .parts = fields.items()});
  return description;
}

// An array that does not count from 1 makes a literal of its whole column. A range is always one.
TypeDescriber::Description TypeDescriber::of_one_part(TypeInfo::Kind kind, Oid type,
                                                      int32 modifier) {
  Description description;
  const auto parts = temporary_array<TypePart>(1);
  parts[0] = add_part(description, type, modifier);
  description.info = make_info({.kind = kind, .parts = parts});
  description.may_be_literal |=
      kind == TypeInfo::Kind::kArray || (kind != TypeInfo::Kind::kDomain && description.shape != 0);
  return description;
}

TypePart TypeDescriber::add_part(Description& whole, Oid type, int32 modifier) {
  dependencies_.on_name_of_type(type);
  const Description part = describe(type, modifier);
  whole.labels = std::min(whole.labels + part.labels, kMostItemsInType + 1);
  whole.parts = std::min(whole.parts + part.parts + 1, kMostItemsInType + 1);
  whole.depth = std::max(whole.depth, part.depth + 1);
  whole.shape =
      whole.shape == 0 ? part.shape : Digest(whole.shape).add_bytes_of(part.shape).value();
  whole.may_be_literal |= part.may_be_literal;
  return {.type_name = format_type_with_typemod(type, modifier),
          .type_oid = type,
          .type_info = part.info};
}
// NOLINTEND(misc-no-recursion)

}  // namespace wal2json
