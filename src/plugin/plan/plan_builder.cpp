#include "plugin/plan/plan_builder.h"

#include "plugin/plan/column_describer.h"
#include "plugin/plan/column_policy.h"
#include "plugin/plan/error_hints.h"
#include "plugin/plan/identity.h"
#include "plugin/plan/schema_state_builder.h"
#include "plugin/plan/selection.h"
#include "plugin/server/catalog.h"
#include "plugin/server/digest.h"
#include "plugin/server/sendable_text.h"

extern "C" {
#include "utils/datum.h"
}

namespace wal2json {
namespace {

void warn_of_column_lists(Oid table) {
  const TableName name = table_for_notice(read_table_name(table));
  ereport(WARNING,
          errmsg("publications give different columns for table \"%s\".\"%s\"", name.schema.data(),
                 name.table.data()),
          errdetail("Only the columns that all of them publish are sent."));
}

bool are_equal(std::optional<Value> one, std::optional<Value> other,
               const FormData_pg_attribute* attribute) {
  if (!one || !other) return !one && !other;
  return datum_image_eq(*one, *other, attribute->attbyval, attribute->attlen);
}

void add_plan_to_error(void* argument) {
  const auto& plan = *static_cast<const Plan*>(argument);
  const std::optional<Failure> failure = current_failure();
  if (!failure) return;
  errcontext("describing table \"%s\".\"%s\"", plan.shown_own_name.schema.data(),
             plan.shown_own_name.table.data());
  if (!failure->has_hint) errhint("%s", skip_hint(plan.shown_sent_name));
}

// Up to three tables of one partition tree have a part in a plan: the one whose rows these are,
// the one whose name they go under, and the one whose columns describe them.
class PlanBuilder {
 public:
  PlanBuilder(Relation relation, const PlanTools& tools, ContextArena& arena,
              Dependencies& dependencies, bool with_state)
      : relation_(relation),
        tools_(tools),
        arena_(arena),
        dependencies_(dependencies),
        selection_(select_table(relation, tools, dependencies)),
        plan_(arena.make<Plan>(Plan{RelationGetRelid(relation), selection_.actions})) {
    if (with_state) schema_state_.emplace(relation, selection_, tools.traits, dependencies);
  }

  const Plan& build() {
    guard_names_of(selection_.sent_as);
    if (!plan_.actions.empty()) plan_rows();
    if (schema_state_) plan_.schema_state = &schema_state_->finish(arena_);
    return plan_;
  }

 private:
  // For a relative that has a part in the plan. The table's own were guarded before its selection.
  void guard_names_of(Oid relative) const {
    if (tools_.guard != nullptr && relative != plan_.relation) tools_.guard->before_plan(relative);
  }

  // They are made ahead, since that cannot be done while an error is reported.
  void choose_shown_names() {
    plan_.shown_own_name = plan_.own_name;
    plan_.shown_sent_name = plan_.sent_name;
    if (!notices_may_fail()) return;
    const auto shown = [this](std::string_view name) { return arena_.copy(name_for_notice(name)); };
    for (TableName* name : {&plan_.shown_own_name, &plan_.shown_sent_name}) {
      *name = {shown(name->schema), shown(name->table)};
    }
    TupleDesc descriptor = RelationGetDescr(relation_);
    const auto columns = arena_.make_array<std::string_view>(descriptor->natts);
    for (int place = 0; place < descriptor->natts; ++place) {
      columns[place] = shown(NameStr(TupleDescAttr(descriptor, place)->attname));
    }
    plan_.shown_columns = columns;
  }

  void plan_rows() {
    if (selection_.published.column_lists_disagree) warn_of_column_lists(selection_.published.as);
    choose_names();
    choose_shown_names();
    ErrorContextCallback naming{error_context_stack, add_plan_to_error, &plan_};
    error_context_stack = &naming;
    tools_.writers.settings.apply_to([this] {
      const Table table = describe();
      if (selection_.published.has_row_filter()) add_row_filter();
      plan_.layout = &tools_.emitter.compile(table, arena_);
      if (schema_state_)
        schema_state_->add_description(plan_, definition_of(table), tools_.options, tools_.writers);
    });
    error_context_stack = naming.previous;
    if (const RelationEmitter* relations = tools_.emitter.relations()) {
      plan_.name_digest = digest_as_read(plan_.sent_name);
      // It is long, and this hash is several times faster than the server's.
      const size_t hash = std::hash<std::string_view>()(relations->description(*plan_.layout));
      plan_.description_digest =
          Digest(plan_.name_digest).add_bytes_of(plan_.sent_as).add_bytes_of(hash).value();
    }
  }

  // Digests a name as the consumer receives it. Two names that differ only in invalid bytes arrive
  // as the same one, so a new R record must come between the rows of the two tables.
  uint64 digest_as_read(const TableName& name) const {
    Digest digest;
    for (const std::string_view part : {name.schema, name.table}) {
      digest.add(part.substr(0, tools_.writers.scratch.valid_length(part)));
    }
    return digest.value();
  }

  // All that the consumer is told of the table. A format with no R records tells only its name.
  std::string_view definition_of(const Table& table) const {
    RelationEmitter* relations = tools_.emitter.relations();
    if (relations != nullptr) return relations->definition(table);
    return list_entry(plan_.sent_name);
  }

  void choose_names() {
    plan_.sent_as = selection_.sent_as;
    plan_.sent_name = copy(selection_.sent_name);
    plan_.own_name =
        plan_.sent_as == plan_.relation ? plan_.sent_name : copy(name_of_table(relation_));
  }

  Table describe() {
    Relation described = open_without_lock(
        tools_.traits.root_describes_partitions ? plan_.sent_as : selection_.published.as);
    Table table{
        .schema = plan_.sent_name.schema, .name = plan_.sent_name.table, .oid = plan_.sent_as};
    choose_columns(described, table);
    const TableIdentity identity =
        decide_identity(plan_, {relation_, described, selection_.fitting_ancestry}, tools_.traits,
                        arena_, dependencies_);
    RelationClose(described);

    plan_.identity = identity.of_rows;
    plan_.shown_key = {plan_, RelationGetDescr(relation_), arena_};
    table.identity = identity.declared;
    table.key = identity.key;
    table.primary_key = identity.primary_key;
    if (tools_.options.include_row_key) table.row_key = identity.row_key;
    return table;
  }

  void choose_columns(Relation described, Table& table) {
    const auto most = static_cast<size_t>(RelationGetNumberOfAttributes(described));
    const auto treatments = arena_.make_array<Treatment>(RelationGetNumberOfAttributes(relation_));
    const auto sources = arena_.make_array<uint16_t>(most);
    const auto columns = temporary_array<Column>(most);
    const ColumnPolicy policy(tools_, plan_.relation, selection_.published, dependencies_);
    ColumnDescriber describer(tools_, arena_, dependencies_);
    size_t count = 0;
    for (size_t index = 0; index < most; ++index) {
      const FormData_pg_attribute* attribute =
          TupleDescAttr(RelationGetDescr(described), static_cast<int>(index));
      const Treatment treatment = policy.treatment_of(attribute);
      if (treatment == Treatment::kAbsent) continue;
      const auto source = static_cast<uint16_t>(same_attribute_in(plan_.relation, attribute) - 1);
      treatments[source] = treatment;
      const TypeInfo* type_info =
          schema_state_ ? schema_state_->add_column(attribute, source, treatment) : nullptr;
      if (is_sent(treatment)) {
        sources[count] = source;
        columns[count++] = treatment == Treatment::kHash
                               ? describer.describe_hashed(described, attribute)
                               : describer.describe(described, attribute, type_info);
      } else {
        table.partial = true;
      }
    }
    plan_.storage = storage_of(RelationGetDescr(relation_), arena_);
    plan_.treatments = treatments;
    plan_.sources = sources.first(count);
    plan_.sends_tuple_as_is = count == treatments.size() && std::ranges::is_sorted(plan_.sources);
    table.columns = columns.first(count);
    if (tools_.traits.shows_missing_values) {
      add_missing_values(columns.first(count), described, describer);
    }
  }

  // A partitioned table stores no missing values, so it shows those of its oldest partition. A
  // column that is withheld or hashed in that partition must not show its value here either.
  void add_missing_values(std::span<Column> columns, Relation described,
                          ColumnDescriber& describer) {
    const Oid oldest = is_partitioned(described)
                           ? tools_.oldest_partitions.under(RelationGetRelid(described))
                           : plan_.relation;
    std::optional<ColumnPolicy> policy_of_oldest;
    if (oldest != plan_.relation) {
      dependencies_.on_ancestry(read_ancestry(oldest));
      guard_names_of(oldest);
      policy_of_oldest.emplace(tools_, oldest, selection_.published, dependencies_);
    }
    for (Column& column : columns) {
      const FormData_pg_attribute* attribute =
          TupleDescAttr(RelationGetDescr(described), column.position - 1);
      const Treatment own = column.hashed.empty() ? Treatment::kSend : Treatment::kHash;
      if (policy_of_oldest && policy_of_oldest->treatment_of(attribute) == own) {
        column.missing = describer.missing_value(oldest, attribute);
      }
      if (column.missing && !schema_state_) continue;
      const auto value = describer.missing_value(plan_.relation, attribute);
      if (schema_state_ && oldest != plan_.relation &&
          !are_equal(value, column.missing, attribute)) {
        schema_state_->note_unshown_missing_value(column.position);
      }
      if (!column.missing) column.missing = value;
    }
  }

  void add_row_filter() {
    Relation published = open_without_lock(selection_.published.as);
    plan_.row_filter =
        &arena_.make<RowFilter>(selection_.published.conditions, published, plan_, arena_);
    RelationClose(published);
  }

  TableName copy(const TableName& name) const {
    return {arena_.copy(name.schema), arena_.copy(name.table)};
  }

  Relation relation_;
  const PlanTools& tools_;
  ContextArena& arena_;
  Dependencies& dependencies_;
  const Selection selection_;
  Plan& plan_;
  std::optional<SchemaStateBuilder> schema_state_;
};

}  // namespace

const Plan& build_plan(Relation relation, const PlanTools& tools, ContextArena& arena,
                       Dependencies& dependencies, bool with_state) {
  if (tools.guard != nullptr) tools.guard->before_plan(RelationGetRelid(relation));
  return PlanBuilder(relation, tools, arena, dependencies, with_state).build();
}

}  // namespace wal2json
