#include "plugin/plan/standing_builder.h"

#include "plugin/plan/partition_bound.h"
#include "plugin/server/digest.h"

namespace wal2json {
namespace {

// ALTER TYPE needs no rewrite where the bytes stay the same, though their text may not: a
// timestamp gains a time zone, say. Formats 1 and 2 quote a number if its type is a domain.
Oid form_of_values(Oid type, const FormatTraits& traits) {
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

StandingBuilder::StandingBuilder(Relation relation, const Selection& selection,
                                 const FormatTraits& traits, Dependencies& dependencies)
    : relation_(relation),
      traits_(traits),
      published_(selection.published),
      standing_{.state = Standing::State::kUnselected,
                .kind = relation->rd_rel->relkind,
                .file = relation->rd_rel->relfilenode,
                .ancestry = selection.ancestry},
      types_(dependencies) {}

const TypeInfo* StandingBuilder::add_column(const FormData_pg_attribute* attribute, size_t source,
                                            Treatment treatment) {
  const auto type = is_sent(treatment) ? types_.describe(attribute->atttypid, attribute->atttypmod)
                                       : TypeDescriber::Description();
  // A new field changes a composite's literal, and its hash. An object only lacks a key, which the
  // reader can add if it is told of the type.
  const bool is_object =
      traits_.nests_values && treatment != Treatment::kHash && !type.may_be_literal;
  const auto* stored = TupleDescAttr(RelationGetDescr(relation_), static_cast<int>(source));
  columns_.push_back({.position = attribute->attnum,
                      .own_position = static_cast<int16>(source + 1),
                      .treatment = treatment,
                      .has_missing_value = stored->atthasmissing,
                      .takes_new_fields = is_object && type.info_to_send() != nullptr,
                      .name = Digest().add(NameStr(attribute->attname)).value(),
                      .shape = type.shape,
                      .value_form = form_of_values(attribute->atttypid, traits_)});
  return type.info_to_send();
}

void StandingBuilder::note_unshown_missing_value(int position) {
  std::ranges::find(columns_.items(), position, &ColumnStanding::position)
      ->has_unshown_missing_value = true;
}

void StandingBuilder::add_description(const Plan& plan, std::string_view definition,
                                      WriterEnvironment& writers) {
  standing_.state = Standing::State::kSelected;
  standing_.sent_as = plan.sent_as;
  standing_.described_by = plan.relation;
  standing_.sent_name = plan.sent_name;
  standing_.own_name = plan.own_name;
  standing_.definition = Digest().add(definition).value();
  standing_.row_filter = digest_of_filter(published_);
  if (plan.sent_as != plan.relation) standing_.bound = print_bound(plan.relation, plan, writers);
  standing_.columns = columns_.items();
  std::ranges::sort(types_.spellings(), {}, &Spelling::subject);
  standing_.spellings = types_.spellings();
}

}  // namespace wal2json
