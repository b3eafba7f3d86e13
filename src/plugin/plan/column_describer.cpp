#include "plugin/plan/column_describer.h"

#include "plugin/server/catalog.h"
#include "plugin/server/versions.h"
#include "plugin/values/classic_writers.h"
#include "plugin/values/expressions.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "utils/datum.h"
}

namespace wal2json {
namespace {

Generated generation_of(const FormData_pg_attribute* attribute) {
  if (attribute->attgenerated != '\0') return Generated::kStored;
  if (attribute->attidentity == ATTRIBUTE_IDENTITY_ALWAYS) return Generated::kIdentityAlways;
  if (attribute->attidentity == ATTRIBUTE_IDENTITY_BY_DEFAULT) return Generated::kIdentityByDefault;
  return Generated::kNo;
}

Column outline_of(Relation relation, const FormData_pg_attribute* attribute,
                  const ColumnType& type) {
  return {.name = pstrdup(NameStr(attribute->attname)),
          .type_name = type.name,
          .type_oid = type.oid,
          .scale = type.scale,
          .position = attribute->attnum,
          .optional = !is_never_null(relation, attribute),
          .generated = generation_of(attribute),
          .writer = type.writer};
}

// Only a name that is one quoted identifier loses its quotes.
std::string_view without_identifier_quotes(std::string_view name) {
  if (!name.starts_with('"')) return name;
  const auto bare = temporary_array<char>(name.size());
  size_t size = 0;
  for (size_t index = 1; index + 1 < name.size(); ++index) {
    if (name[index] == '"' && name[++index] != '"') return name;
    bare[size++] = name[index];
  }
  return {bare.data(), size};
}

// The type of an array's elements, or else the type itself, with no domain around it.
Oid item_type(Oid type) {
  const Oid element = get_base_element_type(type);
  return getBaseType(OidIsValid(element) ? element : type);
}

// Whether a value may be printed as the name of an object, as a regclass is, or may hold one that
// is.
bool may_print_names(Oid type) {
  const FormData_pg_type item = read_type(item_type(type));
  if (item.typtype != TYPTYPE_BASE) return item.typtype != TYPTYPE_ENUM;
  return OidIsValid(item.typelem) || item.oid == ACLITEMOID ||
         std::string_view(NameStr(item.typname)).starts_with("reg");
}

// Whether a constant prints names of which pg_depend knows nothing, as '{orders}'::regclass[] does.
bool has_unlisted_names(Node* node, void* context) {
  if (node == nullptr) return false;
  if (!IsA(node, Const)) return any_child(node, has_unlisted_names, context);
  const Oid type = castNode(Const, node)->consttype;
  return type != REGCLASSOID && type != REGTYPEOID && may_print_names(type);
}

// pg_depend lists no built-in object, which matters only if something can hide one.
bool can_hide_built_in_names() {
  Oid first = InvalidOid;
  fetch_search_path_array(&first, 1);
  return first != PG_CATALOG_NAMESPACE;
}

}  // namespace

ColumnDescriber::ColumnDescriber(const PlanTools& tools, ContextArena& arena,
                                 Dependencies& dependencies, PrintedTexts* printed_texts)
    : tools_(tools),
      traits_(tools.traits),
      arena_(arena),
      dependencies_(dependencies),
      printed_texts_(printed_texts),
      forms_(tools.writers, arena, dependencies),
      format3_writers_(tools.options, forms_, arena, dependencies) {}

Column ColumnDescriber::describe(Relation relation, const FormData_pg_attribute* attribute,
                                 const TypeInfo* type_info) {
  Column column =
      outline_of(relation, attribute, type_of(attribute->atttypid, attribute->atttypmod));
  column.type_info = type_info;
  if (traits_.shows_defaults) column.default_expression = default_expression(relation, attribute);
  return column;
}

Column ColumnDescriber::describe_hashed(Relation relation, const FormData_pg_attribute* attribute) {
  Column column = outline_of(relation, attribute, type_of(TEXTOID, -1));
  column.generated = Generated::kNo;
  column.writer = {&tools_.hasher->writer_for(attribute->atttypid, arena_, dependencies_)};
  column.hashed = tools_.hasher->fingerprint();
  return column;
}

ColumnType ColumnDescriber::type_of(Oid type, int32 modifier) {
  const ColumnType* shared = tools_.built_in_types->find_or_add(
      type, modifier, [&](ContextArena& arena, Dependencies& dependencies) {
        return ColumnDescriber(tools_, arena, dependencies, nullptr).describe_type(type, modifier);
      });
  return shared != nullptr ? *shared : describe_type(type, modifier);
}

ColumnType ColumnDescriber::describe_type(Oid oid, int32 modifier) {
  ColumnType type{.oid = oid};
  if (item_type(oid) == CASHOID) type.scale = forms_.environment().currency.unusual_scale();
  name_type(type, modifier);
  type.writer = traits_.nests_values
                    ? format3_writers_.for_column(type.oid)
                    : ColumnWriter{&classic_writer(type.oid, tools_.options, forms_, arena_)};
  return type;
}

void ColumnDescriber::name_type(ColumnType& type, int32 modifier) {
  if (traits_.type_naming == TypeNaming::kNone) return;
  Oid named = type.oid;
  if (traits_.domain_unwrapping != DomainUnwrapping::kNone) {
    const FormData_pg_type declared = read_type(named);
    if (declared.typtype == TYPTYPE_DOMAIN) {
      named = declared.typbasetype;
      modifier = declared.typtypmod;
    }
  }
  if (traits_.domain_unwrapping == DomainUnwrapping::kNameAndValue) type.oid = named;
  const auto print = [&] { return type_name(named, modifier); };
  const std::array subject{named, static_cast<Oid>(modifier)};
  const std::string_view bytes(reinterpret_cast<const char*>(&subject), sizeof subject);
  type.name = printed_texts_ != nullptr ? printed_texts_->of(bytes, dependencies_, print) : print();
}

std::string_view ColumnDescriber::type_name(Oid type, int32 modifier) {
  dependencies_.on_name_of_type(type);
  if (modifier >= 0) dependencies_.on_functions_of(type);
  switch (traits_.type_naming) {
    case TypeNaming::kUnquoted:
      return without_identifier_quotes(format_type_with_typemod(type, modifier));
    case TypeNaming::kWithoutModifier: return without_identifier_quotes(format_type_be(type));
    case TypeNaming::kInternal: {
      const FormData_pg_type row = read_type(type);
      return pstrdup(NameStr(row.typname));
    }
    default: return format_type_with_typemod(type, modifier);
  }
}

std::optional<std::string_view> ColumnDescriber::default_expression(
    Relation relation, const FormData_pg_attribute* attribute) {
  const TupleConstr* constraints = RelationGetDescr(relation)->constr;
  if (!attribute->atthasdef || attribute->attgenerated != '\0' || constraints == nullptr) {
    return std::nullopt;
  }
  const std::span defaults(constraints->defval, constraints->num_defval);
  const auto found = std::ranges::find(defaults, attribute->attnum, &AttrDefault::adnum);
  if (found == defaults.end()) return std::nullopt;
  return printed_texts_->of(found->adbin, dependencies_,
                            [&] { return print_default(attribute, found->adbin); });
}

std::string_view ColumnDescriber::print_default(const FormData_pg_attribute* attribute,
                                                const char* tree) {
  depend_on_names_in_default(attribute);
  if (can_hide_built_in_names() ||
      has_unlisted_names(static_cast<Node*>(stringToNode(tree)), nullptr)) {
    dependencies_.on_every_name();
  }
  return print_expression(tree, forms_.environment());
}

// Renaming a sequence, a function or the like changes a default's text but not its table.
void ColumnDescriber::depend_on_names_in_default(const FormData_pg_attribute* attribute) {
  dependencies_.on_expression_names();
  dependencies_.on_search_path();

  const auto depend = [&](HeapTuple row) {
    const auto& link = fields_of<FormData_pg_depend>(row);
    if (link.deptype != DEPENDENCY_NORMAL) return;  // this one only ties it to its own column
    if (link.refclassid == RelationRelationId)
      return dependencies_.on_name_of_relation(link.refobjid);
    if (link.refclassid != TypeRelationId) return dependencies_.on_any_row_of(NAMESPACEOID);
    dependencies_.on_name_of_type(link.refobjid);
    const Oid fields = get_typ_typrelid(link.refobjid);  // a composite constant shows them all
    if (OidIsValid(fields)) dependencies_.on_relation(fields);
  };
  const auto follow_links = [&](HeapTuple row) {
    if (fields_of<FormData_pg_attrdef>(row).adnum != attribute->attnum) return;
    scan_catalog(DependRelationId, DependDependerIndexId,
                 {{Anum_pg_depend_classid, AttrDefaultRelationId},
                  {Anum_pg_depend_objid, fields_of<FormData_pg_attrdef>(row).oid}},
                 depend);
  };
  scan_catalog(AttrDefaultRelationId, AttrDefaultIndexId,
               {{Anum_pg_attrdef_adrelid, attribute->attrelid}}, follow_links);
}

std::optional<Value> ColumnDescriber::missing_value(Oid table,
                                                    const FormData_pg_attribute* attribute) {
  if (table == attribute->attrelid && !attribute->atthasmissing) return std::nullopt;
  const AttrNumber number = same_attribute_in(table, attribute);
  Relation relation = open_without_lock(table);
  bool absent = true;
  Datum value = getmissingattr(RelationGetDescr(relation), number, &absent);
  if (!absent) value = datumCopy(value, attribute->attbyval, attribute->attlen);
  RelationClose(relation);
  if (absent) return std::nullopt;
  // Its text becomes part of the plan.
  if (may_print_names(attribute->atttypid)) dependencies_.on_every_name();
  return value;
}

}  // namespace wal2json
