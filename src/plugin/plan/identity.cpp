#include "plugin/plan/identity.h"

#include "plugin/server/catalog.h"
#include "plugin/server/versions.h"

namespace wal2json {
namespace {

using Key = std::span<const AttrNumber>;

constexpr const char* kKeyIsWithheld = "A column of its key is withheld.";

// Where a column of `owner`, a table of the same tree, lies in the plan's tuples.
size_t place_in_tuple(const Plan& plan, Relation owner, AttrNumber number) {
  return same_attribute_in(plan.relation, TupleDescAttr(RelationGetDescr(owner), number - 1)) - 1;
}

bool withholds_any(const Plan& plan, Relation owner, Key key) {
  return std::ranges::any_of(key, [&](AttrNumber number) {
    return plan.treatments[place_in_tuple(plan, owner, number)] == Treatment::kWithhold;
  });
}

// The places of a key's columns among those that are sent, or nothing unless all of them are.
std::span<const ColumnIndex> sent_columns(const Plan& plan, Relation owner, Key key) {
  const auto columns = temporary_array<ColumnIndex>(key.size());
  for (size_t index = 0; index < key.size(); ++index) {
    const auto found = std::ranges::find(plan.sources, place_in_tuple(plan, owner, key[index]));
    if (found == plan.sources.end()) return {};
    columns[index] = static_cast<ColumnIndex>(found - plan.sources.begin());
  }
  return columns;
}

// A partition's key is unique among all the rows of an ancestor if it has that ancestor's key in
// it, or failing one, every column that the tables in between are partitioned by.
bool is_unique_in_described(Key own_key, const IdentitySources& tables, const Keys& described) {
  const auto has_all = [&](Oid owner, Key columns) {
    return std::ranges::all_of(columns, [&](AttrNumber number) {
      return number != InvalidAttrNumber &&
             std::ranges::count(own_key, get_attnum(RelationGetRelid(tables.own),
                                                    get_attname(owner, number, false))) > 0;
    });
  };
  const Oid top = RelationGetRelid(tables.described);
  const Key key = described.identity.empty() ? described.primary : described.identity;
  if (!key.empty()) return has_all(top, key);
  return std::all_of(tables.ancestry.begin() + 1, std::ranges::find(tables.ancestry, top) + 1,
                     [&](Oid ancestor) { return has_all(ancestor, read_partition_key(ancestor)); });
}

// The server logged what the table's own identity asked for, whatever an ancestor's says.
RowIdentity identity_of_rows(const Plan& plan, const IdentitySources& tables, const Keys& described,
                             Arena& arena) {
  const bool describes_itself = tables.described == tables.own;
  const Keys own = describes_itself ? described : read_keys(tables.own);
  if (replica_identity_of(tables.own) == ReplicaIdentity::kFull) {
    // Without its primary key, an old row could stand for others too.
    if (withholds_any(plan, tables.own, own.primary)) return {.why_none = kKeyIsWithheld};
    return {.kind = Identity::kWholeRow};
  }
  if (own.identity.empty()) return {};

  const auto key = sent_columns(plan, tables.own, own.identity);
  if (key.empty()) return {.why_none = kKeyIsWithheld};
  if (!describes_itself && !is_unique_in_described(own.identity, tables, described)) {
    return {.why_none = "Its key is not unique in the table that it is sent as."};
  }
  const auto sorted = arena.make_array<ColumnIndex>(key.size());
  std::ranges::partial_sort_copy(key, sorted);
  return {Identity::kKey, {sorted.begin(), std::unique(sorted.begin(), sorted.end())}};
}

RowKey row_key_of(const Plan& plan, Relation described, const Keys& keys) {
  const auto sent = [&](Key key, bool is_deferrable) {
    const auto columns = sent_columns(plan, described, key);
    return RowKey{columns, is_deferrable && !columns.empty()};
  };
  if (!keys.identity.empty()) return sent(keys.identity, false);
  if (!keys.primary.empty()) return sent(keys.primary, keys.primary_is_deferrable);
  return sent(keys.unique, keys.unique_is_deferrable);
}

}  // namespace

TableIdentity decide_identity(const Plan& plan, const IdentitySources& tables,
                              const FormatTraits& traits, Arena& arena,
                              Dependencies& dependencies) {
  const Keys keys = read_keys(tables.described);
  // A root's index becomes valid as its last part is attached, which invalidates only the index.
  for (const Oid index : keys.unfinished) dependencies.on_relation(index);

  TableIdentity identity{.of_rows = identity_of_rows(plan, tables, keys, arena),
                         .declared = replica_identity_of(tables.described),
                         .key = sent_columns(plan, tables.described, keys.identity),
                         .row_key = row_key_of(plan, tables.described, keys)};
  identity.of_rows.primary_key =
      arena.copy_array(sent_columns(plan, tables.described, keys.primary));
  identity.of_rows.primary_key_is_deferrable = keys.primary_is_deferrable;
  if (!keys.primary_is_deferrable || traits.lists_deferrable_keys || kDeferrableKeyIsListed) {
    identity.primary_key = identity.of_rows.primary_key;
  }
  const bool is_broken = identity.declared == ReplicaIdentity::kFull
                             ? withholds_any(plan, tables.described, keys.primary)
                             : identity.key.size() != keys.identity.size();
  if (is_broken) identity.declared = ReplicaIdentity::kNothing;
  return identity;
}

}  // namespace wal2json
