#include "plugin/plan_builder.h"

#include "plugin/catalog.h"
#include "plugin/column_describer.h"

namespace wal2json {
namespace {

constexpr const char* kKeyIsWithheld = "A column of its key is withheld.";

ReplicaIdentity replica_identity_of(Relation relation) {
  switch (relation->rd_rel->relreplident) {
    case REPLICA_IDENTITY_DEFAULT: return ReplicaIdentity::kDefault;
    case REPLICA_IDENTITY_INDEX: return ReplicaIdentity::kIndex;
    case REPLICA_IDENTITY_FULL: return ReplicaIdentity::kFull;
    default: return ReplicaIdentity::kNothing;
  }
}

// Applies filter-columns to one table, for which an entry may name any table of its lineage.
class ColumnFilter {
 public:
  ColumnFilter() = default;
  ColumnFilter(const Filters& filters, std::span<const Oid> lineage)
      : filters_(&filters), names_(temporary_array<TableName>(lineage.size())) {
    std::ranges::transform(lineage, names_.begin(), read_table_name);
  }

  bool withholds(const FormData_pg_attribute* attribute) const {
    return std::ranges::any_of(names_, [&](const TableName& name) {
      return filters_->withholds_column(name.schema, name.table, NameStr(attribute->attname));
    });
  }

 private:
  const Filters* filters_ = nullptr;
  std::span<TableName> names_;
};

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
    tools_.writers.settings.apply_to([this] { describe_rows(); });
  }

 private:
  void describe_rows() {
    // In formats 1 and 2, partition-root changes only the name.
    Relation described =
        open_without_lock(options_.format_version >= 3 ? plan_.sent_as : published_.as);
    const Table table = describe(described);
    RelationClose(described);
    if (has_row_filter()) add_row_filter();
    plan_.layout = &tools_.emitter.compile(table, arena_);
  }

  void trace_lineage() {
    const bool matters = options_.partition_root || tools_.publications != nullptr ||
                         !options_.filters.filtered_columns.empty();
    const auto whole =
        matters ? read_lineage(plan_.relation) : std::span<const Oid>(&plan_.relation, 1);
    for (const Oid table : whole) dependencies_.on_relation(table);
    column_filter_ = {options_.filters, whole};
    const auto fits = [&](Oid ancestor) { return has_columns_of(plan_.relation, ancestor); };
    lineage_ = {whole.begin(), std::ranges::find_if_not(whole.subspan(1), fits)};
  }

  void choose_name_and_actions() {
    published_ = tools_.publications != nullptr
                     ? tools_.publications->resolve(relation_, lineage_, dependencies_)
                     : Published{.actions = ActionSet::all(), .as = plan_.relation};
    plan_.sent_as = options_.partition_root ? lineage_.back() : published_.as;
    const TableName name = read_table_name(plan_.sent_as);
    if (!options_.filters.selects_table(name.schema, name.table)) return;

    plan_.actions = published_.actions;
    plan_.own_name = copy(read_table_name(plan_.relation));
    plan_.sent_name = copy(name);
    ActionSet wanted = options_.filters.actions;
    if (!options_.include_truncate) wanted.remove(Action::kTruncate);
    // Which action an update becomes is known only for each row.
    if (has_row_filter()) wanted.add(Action::kUpdate);
    plan_.actions.keep_only(wanted);
  }

  bool has_row_filter() const {
    return std::ranges::any_of(published_.conditions, std::identity{});
  }

  void add_row_filter() {
    Relation published = open_without_lock(published_.as);
    plan_.row_filter = &arena_.make<RowFilter>(published_.conditions, published, plan_, arena_);
    RelationClose(published);
  }

  Table describe(Relation described) {
    Table table{.schema = plan_.sent_name.schema,
                .name = plan_.sent_name.table,
                .oid = plan_.sent_as,
                .identity = replica_identity_of(described)};
    choose_columns(described, table);

    const Keys keys = read_keys(described);
    // A root's index becomes valid as its last part is attached, which invalidates only the index.
    for (int each = 0; each < list_length(keys.unfinished); ++each) {
      dependencies_.on_relation(list_nth_oid(keys.unfinished, each));
    }
    table.key = sent_columns(described, keys.identity);
    if (table.key.size() != keys.identity.size()) table.identity = ReplicaIdentity::kNothing;
    if (!keys.primary_is_deferrable || kDeferrableKeyIsListed || options_.format_version >= 3) {
      table.primary_key = sent_columns(described, keys.primary);
    }
    choose_identity(described, keys);
    if (table.identity == ReplicaIdentity::kFull && withholds_any(described, keys.primary)) {
      table.identity = ReplicaIdentity::kNothing;
    }
    return table;
  }

  void choose_columns(Relation described, Table& table) {
    const auto most = static_cast<size_t>(RelationGetNumberOfAttributes(described));
    const auto columns = temporary_array<Column>(most);
    const auto sources = arena_.make_array<uint16_t>(most);
    const bool wants_missing = options_.format_version >= 3 && options_.include_relations;
    const Oid oldest = wants_missing && described->rd_rel->relkind == RELKIND_PARTITIONED_TABLE
                           ? tools_.oldest_partitions.under(RelationGetRelid(described))
                           : plan_.relation;
    dependencies_.on_relation(oldest);
    const ColumnFilter oldest_filter = oldest == plan_.relation
                                           ? column_filter_
                                           : ColumnFilter(options_.filters, read_lineage(oldest));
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
      if (!wants_missing) continue;
      if (!oldest_filter.withholds(attribute))
        column.missing = describer.missing_value(oldest, attribute);
      if (!column.missing) column.missing = describer.missing_value(plan_.relation, attribute);
    }
    table.columns = columns.first(count);
    plan_.sources = sources.first(count);
  }

  bool is_withheld(const FormData_pg_attribute* attribute) const {
    return bms_is_member(same_attribute_in(published_.as, attribute), published_.withheld) ||
           column_filter_.withholds(attribute);
  }

  bool withholds_any(Relation owner, std::span<const AttrNumber> key) const {
    return std::ranges::any_of(key, [&](AttrNumber number) {
      return column_filter_.withholds(TupleDescAttr(RelationGetDescr(owner), number - 1));
    });
  }

  // The server logged what the table's own identity asked for, whatever an ancestor's says.
  void choose_identity(Relation described, const Keys& described_keys) {
    const Keys own_keys = described == relation_ ? described_keys : read_keys(relation_);
    if (replica_identity_of(relation_) != ReplicaIdentity::kFull) {
      if (!own_keys.identity.empty()) choose_key(own_keys.identity, described, described_keys);
    } else if (withholds_any(relation_, own_keys.primary)) {
      // Without its primary key, an old row could stand for others too.
      plan_.why_no_identity = kKeyIsWithheld;
    } else {
      plan_.identity = Identity::kWholeRow;
    }
  }

  void choose_key(std::span<const AttrNumber> own_key, Relation described,
                  const Keys& described_keys) {
    const auto key = sent_columns(relation_, own_key);
    if (key.empty()) {
      plan_.why_no_identity = kKeyIsWithheld;
    } else if (!covers(own_key, described, described_keys)) {
      plan_.why_no_identity = "Its key is not unique in the table that it is sent as.";
    } else {
      const auto sorted = arena_.make_array<ColumnIndex>(key.size());
      std::ranges::partial_sort_copy(key, sorted);
      plan_.key = {sorted.begin(), std::unique(sorted.begin(), sorted.end())};
      plan_.identity = Identity::kKey;
    }
  }

  // Whether a partition's key tells its rows from all others under `described`.
  bool covers(std::span<const AttrNumber> own_key, Relation described, const Keys& keys) const {
    const auto has_all = [&](Oid owner, std::span<const AttrNumber> columns) {
      return std::ranges::all_of(columns, [&](AttrNumber number) {
        return number != InvalidAttrNumber &&
               std::ranges::find(own_key,
                                 get_attnum(plan_.relation, get_attname(owner, number, false))) !=
                   own_key.end();
      });
    };
    const Oid top = RelationGetRelid(described);
    const auto key = keys.identity.empty() ? keys.primary : keys.identity;
    if (!key.empty()) return has_all(top, key);
    return std::all_of(
        lineage_.begin() + 1, std::ranges::find(lineage_, top) + 1,
        [&](Oid ancestor) { return has_all(ancestor, read_partition_key(ancestor)); });
  }

  // The places of a key's columns among those sent; nothing unless all of them are there.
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
  std::span<const Oid> lineage_;  // as far up as the table's rows fit
  ColumnFilter column_filter_;
  Published published_;
};

}  // namespace

void build_plan(Plan& plan, Relation relation, const PlanTools& tools, ContextArena& arena,
                Dependencies& dependencies) {
  PlanBuilder(plan, relation, tools, arena, dependencies).build();
}

}  // namespace wal2json
