#include "plugin/plan/schema_state_builder.h"

#include "plugin/plan/partition_bound.h"
#include "plugin/server/digest.h"

namespace wal2json {
namespace {

// ALTER TYPE needs no rewrite where the bytes stay the same, though their text may not: a
// timestamp gains a time zone, say. Formats 1 and 2 quote a number if its type is a domain.
Oid output_type_of(Oid type, const FormatTraits& traits) {
  const Oid base = getBaseType(type);
  if (base == TEXTOID || base == VARCHAROID || base == BPCHAROID) return TEXTOID;
  return traits.nests_values ? base : type;
}

uint64 digest_of_filter(const Published& published) {
  Digest digest;
  for (const Action action : {Action::kInsert, Action::kUpdate, Action::kDelete}) {
    const Node* condition = published.conditions[static_cast<size_t>(action)];
    if (published.actions.contains(action)) digest.add(name_of(action));
    if (condition != nullptr) digest.add(nodeToString(condition));
  }
  return digest.value();
}

}  // namespace

SchemaStateBuilder::SchemaStateBuilder(Relation relation, const Selection& selection,
                                       const FormatTraits& traits, Dependencies& dependencies)
    : relation_(relation),
      traits_(traits),
      published_(selection.published),
      state_{.status = SchemaState::Status::kUnselected,
             .kind = relation->rd_rel->relkind,
             .file = relation->rd_rel->relfilenode,
             .ancestry = selection.ancestry},
      types_(dependencies) {}

const TypeInfo* SchemaStateBuilder::add_column(const FormData_pg_attribute* attribute,
                                               size_t source, Treatment treatment) {
  const auto type = is_sent(treatment) ? types_.describe(attribute->atttypid, attribute->atttypmod)
                                       : TypeDescriber::Description();
  // A new field changes a composite's literal, and its hash. An object only lacks a key, which the
  // consumer can add if it is told of the type.
  const bool is_object =
      traits_.nests_values && treatment != Treatment::kHash && !type.may_be_literal;
  const TypeInfo* told = traits_.sends_schema_in_full ? type.info_to_send() : nullptr;
  const auto* stored = TupleDescAttr(RelationGetDescr(relation_), static_cast<int>(source));
  columns_.push_back({.position = attribute->attnum,
                      .own_position = static_cast<int16>(source + 1),
                      .treatment = treatment,
                      .has_missing_value = stored->atthasmissing,
                      .takes_new_fields = is_object && told != nullptr,
                      .name = Digest().add(NameStr(attribute->attname)).value(),
                      .shape = type.shape,
                      .output_type = output_type_of(attribute->atttypid, traits_)});
  return told;
}

void SchemaStateBuilder::note_unshown_missing_value(int position) {
  std::ranges::find(columns_.items(), position, &ColumnState::position)->has_unshown_missing_value =
      true;
}

void SchemaStateBuilder::add_description(const Plan& plan, std::string_view definition,
                                         const Options& options, WriterEnvironment& writers) {
  state_.status = SchemaState::Status::kSelected;
  state_.sent_as = plan.sent_as;
  state_.described_by = plan.relation;
  state_.sent_name = plan.sent_name;
  state_.own_name = plan.own_name;
  state_.definition = Digest().add(definition).value();
  state_.row_filter = digest_of_filter(published_);
  if (plan.sent_as != plan.relation) state_.bound = print_bound(plan.relation, plan, writers);
  if (state_.bound && options.mark_rows && traits_.marks_snapshots)
    state_.condition = print_condition(plan, writers);
  state_.columns = columns_.items();
  std::ranges::sort(types_.embedded_names(), {}, &EmbeddedName::subject);
  state_.embedded_names = types_.embedded_names();
}

}  // namespace wal2json
