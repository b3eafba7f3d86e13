#include "plugin/plan_builder.h"

#include "plugin/catalog.h"
#include "plugin/column_describer.h"

extern "C" {
#include "catalog/pg_inherits.h"
}

namespace wal2json {
namespace {

ReplicaIdentity replica_identity_of(Relation relation) {
  switch (relation->rd_rel->relreplident) {
    case REPLICA_IDENTITY_DEFAULT: return ReplicaIdentity::kDefault;
    case REPLICA_IDENTITY_INDEX: return ReplicaIdentity::kIndex;
    case REPLICA_IDENTITY_FULL: return ReplicaIdentity::kFull;
    default: return ReplicaIdentity::kNothing;
  }
}

// A partitioned table stores no missing values. Of its partitions the oldest is the likeliest to
// have been there when a column was added.
Oid oldest_table_under(Oid root) {
  const List* tree = find_all_inheritors(root, NoLock, nullptr);
  Oid oldest = root;
  for (int index = 0; index < list_length(tree); ++index) {
    const Oid each = list_nth_oid(tree, index);
    if ((oldest == root || each < oldest) && get_rel_relkind(each) == RELKIND_RELATION)
      oldest = each;
  }
  return oldest;
}

// Up to three tables of one partition tree have a part in a plan: the one whose rows these are,
// the one whose name they go under, and the one whose columns describe them.
class PlanBuilder {
 public:
  PlanBuilder(Plan& plan, Relation relation, const PlanTools& tools, ContextArena& arena,
              Dependencies& dependencies)
      : plan_(plan),
        relation_(relation),
        tools_(tools),
        options_(tools.options),
        arena_(arena),
        dependencies_(dependencies) {}

  void build() {
    trace_lineage();
    choose_name_and_actions();
    if (plan_.actions.empty()) return;
    tools_.writers.settings.enforce();

    // In formats 1 and 2, partition-root changes only the name.
    Relation described =
        open_without_lock(options_.format_version >= 3 ? plan_.sent_as : published_.as);
    const Table table = describe(described);
    RelationClose(described);
    plan_.layout = &tools_.emitter.compile(table, arena_);
  }

 private:
  void trace_lineage() {
    const bool matters = options_.partition_root || tools_.publications != nullptr ||
                         !options_.filters.filtered_columns.empty();
    lineage_ = matters ? read_lineage(relation_) : std::span<const Oid>(&plan_.relation, 1);
    lineage_names_ = temporary_array<TableName>(lineage_.size());
    for (size_t level = 0; level < lineage_.size(); ++level) {
      dependencies_.on_relation(lineage_[level]);
      lineage_names_[level] = read_table_name(lineage_[level]);
    }
  }

  void choose_name_and_actions() {
    published_ = tools_.publications != nullptr
                     ? tools_.publications->resolve(relation_, lineage_, dependencies_)
                     : Published{.actions = ActionSet::all(), .as = plan_.relation};
    plan_.sent_as = options_.partition_root ? lineage_.back() : published_.as;
    const TableName name = read_table_name(plan_.sent_as);
    if (!options_.filters.selects_table(name.schema, name.table)) return;

    plan_.actions = published_.actions;
    plan_.own_name = copy(lineage_names_.front());
    plan_.sent_name = copy(name);
    ActionSet wanted = options_.filters.actions;
    if (!options_.include_truncate) wanted.remove(Action::kTruncate);
    if (std::ranges::any_of(published_.conditions, std::identity{})) {
      add_row_filter();
      wanted.add(Action::kUpdate);  // which action an update becomes is known only for each row
    }
    plan_.actions.keep_only(wanted);
  }

  void add_row_filter() {
    Relation published = open_without_lock(published_.as);
    plan_.row_filter = &arena_.make<RowFilter>(published_.conditions, published, plan_.relation,
                                               plan_.sent_name, arena_);
    RelationClose(published);
  }

  Table describe(Relation described) {
    Table table{.schema = plan_.sent_name.schema,
                .name = plan_.sent_name.table,
                .oid = plan_.sent_as,
                .identity = replica_identity_of(described)};
    choose_columns(described, table);

    const Keys keys = read_keys(described);
    table.key = sent_columns(described, keys.identity);
    if (table.key.size() != keys.identity.size()) table.identity = ReplicaIdentity::kNothing;
    if (!keys.primary_is_deferrable || kDeferrableKeyIsListed || options_.format_version >= 3) {
      table.primary_key = sent_columns(described, keys.primary);
    }
    choose_identity(described, keys);
    return table;
  }

  void choose_columns(Relation described, Table& table) {
    const auto most = static_cast<size_t>(RelationGetNumberOfAttributes(described));
    const auto columns = temporary_array<Column>(most);
    const auto sources = arena_.make_array<uint16_t>(most);
    const bool wants_missing = options_.format_version >= 3 && options_.include_relations;
    const Oid oldest = wants_missing && described->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
                           ? oldest_table_under(RelationGetRelid(described))
                           : plan_.relation;
    ColumnDescriber describer(options_, tools_.writers, arena_, dependencies_);
    size_t count = 0;
    for (size_t index = 0; index < most; ++index) {
      const FormData_pg_attribute* attribute =
          TupleDescAttr(RelationGetDescr(described), static_cast<int>(index));
      if (attribute->attisdropped || is_virtual(attribute)) continue;
      if (is_withheld(attribute)) {
        table.partial = true;
        continue;
      }
      sources[count] = static_cast<uint16_t>(same_attribute_in(plan_.relation, attribute) - 1);
      Column& column = columns[count++] = describer.describe(described, attribute);
      if (wants_missing) column.missing = missing_value(oldest, attribute);
      if (wants_missing && !column.missing)
        column.missing = missing_value(plan_.relation, attribute);
    }
    table.columns = columns.first(count);
    plan_.sources = sources.first(count);
  }

  bool is_withheld(const FormData_pg_attribute* attribute) const {
    return bms_is_member(same_attribute_in(published_.as, attribute), published_.withheld) ||
           std::ranges::any_of(lineage_names_, [&](const TableName& name) {
             return options_.filters.withholds_column(name.schema, name.table,
                                                      NameStr(attribute->attname));
           });
  }

  // The server logged what the table's own identity asked for, whatever an ancestor's says.
  void choose_identity(Relation described, const Keys& described_keys) {
    if (relation_->rd_rel->relreplident == REPLICA_IDENTITY_FULL) {
      plan_.identity = Identity::kWholeRow;
      return;
    }
    const auto own_key =
        described == relation_ ? described_keys.identity : read_keys(relation_).identity;
    if (own_key.empty()) return;
    const auto key = sent_columns(relation_, own_key);
    if (key.empty()) {
      plan_.why_no_identity = "A column of its key is withheld.";
    } else if (!covers(own_key, described, described_keys)) {
      plan_.why_no_identity = "Its key does not cover the key of the table that it is sent as.";
    } else {
      const auto sorted = arena_.make_array<ColumnIndex>(key.size());
      std::ranges::partial_sort_copy(key, sorted);
      plan_.key = {sorted.begin(), std::unique(sorted.begin(), sorted.end())};
      plan_.identity = Identity::kKey;
    }
  }

  bool covers(std::span<const AttrNumber> own_key, Relation described, const Keys& keys) const {
    return std::ranges::all_of(
        keys.identity.empty() ? keys.primary : keys.identity, [&](AttrNumber number) {
          return std::ranges::find(own_key, own_number(described, number)) != own_key.end();
        });
  }

  // Where the columns of one of `owner`'s keys are among those sent; nothing unless all of them
  // are.
  std::span<const ColumnIndex> sent_columns(Relation owner, std::span<const AttrNumber> key) const {
    const auto columns = temporary_array<ColumnIndex>(key.size());
    for (size_t index = 0; index < key.size(); ++index) {
      const auto found = std::ranges::find(plan_.sources, own_number(owner, key[index]) - 1);
      if (found == plan_.sources.end()) return {};
      columns[index] = static_cast<ColumnIndex>(found - plan_.sources.begin());
    }
    return columns;
  }

  AttrNumber own_number(Relation owner, AttrNumber number) const {
    return same_attribute_in(plan_.relation, TupleDescAttr(RelationGetDescr(owner), number - 1));
  }

  TableName copy(const TableName& name) const {
    return {arena_.copy(name.schema), arena_.copy(name.table)};
  }

  Plan& plan_;
  Relation relation_;
  const PlanTools& tools_;
  const Options& options_;
  ContextArena& arena_;
  Dependencies& dependencies_;
  std::span<const Oid> lineage_;
  std::span<TableName> lineage_names_;
  Published published_;
};

}  // namespace

void build_plan(Plan& plan, Relation relation, const PlanTools& tools, ContextArena& arena,
                Dependencies& dependencies) {
  PlanBuilder(plan, relation, tools, arena, dependencies).build();
}

}  // namespace wal2json
