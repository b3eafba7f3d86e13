#include "plugin/plan/schema_state.h"

#include "plugin/server/digest.h"

namespace wal2json {
namespace {

uint64 digest_of(const SchemaState& state) {
  Digest digest;
  digest.add_bytes_of(state.status).add_bytes_of(state.file).add_bytes_of(state.sent_as);
  digest.add_bytes_of(state.definition).add_bytes_of(state.row_filter);
  digest.add(state.own_name.schema).add(state.own_name.table);
  for (const Oid ancestor : state.ancestry) digest.add_bytes_of(ancestor);
  for (const ColumnState& column : state.columns) {
    digest.add_bytes_of(column.own_position).add_bytes_of(column.treatment);
    digest.add_bytes_of(column.name).add_bytes_of(column.shape).add_bytes_of(column.output_type);
  }
  for (const EmbeddedName& name : state.embedded_names) digest.add_bytes_of(name);
  return digest.value();
}

// The item of a sorted array that has this key, or null.
template <typename Item, typename Key>
const Item* find_sorted(std::span<const Item> items, Key Item::*member, Key key) {
  const auto found = std::ranges::lower_bound(items, key, {}, member);
  return found != items.end() && (*found).*member == key ? &*found : nullptr;
}

void add_diff_of_column(SchemaDiff& diff, const ColumnState* before, const ColumnState& now) {
  if (before == nullptr) {
    if (!is_sent(now.treatment)) return;
    diff.first_new_column =
        std::min(now.own_position, diff.first_new_column.value_or(now.own_position));
    diff.columns_changed |= now.has_missing_value;
    diff.has_unshown_values |= now.has_unshown_missing_value;
  } else if (before->treatment != now.treatment) {
    // A column that a rename takes out of the stream just leaves the R record.
    diff.filter_changed |= now.treatment != Treatment::kWithhold;
  } else if (is_sent(now.treatment)) {
    diff.text_changed |= before->own_position != now.own_position;
    diff.type_changed |= before->output_type != now.output_type;
    diff.type_changed |=
        before->shape != now.shape && !(before->takes_new_fields && now.takes_new_fields);
  }
}

}  // namespace

SchemaState SchemaState::copy_to(Arena& arena) const {
  SchemaState copy = *this;
  copy.ancestry = arena.copy_array(ancestry);
  copy.sent_name = {arena.copy(sent_name.schema), arena.copy(sent_name.table)};
  copy.own_name = {arena.copy(own_name.schema), arena.copy(own_name.table)};
  if (bound) copy.bound = arena.copy(*bound);
  if (condition) copy.condition = arena.copy(*condition);
  copy.columns = arena.copy_array(columns);
  copy.embedded_names = arena.copy_array(embedded_names);
  if (digest == 0) copy.digest = digest_of(copy);
  return copy;
}

// An enum label or a field that only one of the states has is in no row of the other, so only those
// that were renamed change the text of values.
SchemaDiff diff_between(const SchemaState& before, const SchemaState& now) {
  SchemaDiff diff{.filter_changed = before.row_filter != now.row_filter};
  for (const ColumnState& column : now.columns) {
    add_diff_of_column(diff, find_sorted(before.columns, &ColumnState::position, column.position),
                       column);
  }
  for (const ColumnState& column : before.columns) {
    if (!is_sent(column.treatment)) continue;
    const auto* same = find_sorted(now.columns, &ColumnState::position, column.position);
    diff.columns_changed |=
        same == nullptr || !is_sent(same->treatment) || same->name != column.name;
  }
  for (const EmbeddedName& name : now.embedded_names) {
    const EmbeddedName* old =
        find_sorted(before.embedded_names, &EmbeddedName::subject, name.subject);
    diff.text_changed |= old != nullptr && old->digest != name.digest;
  }
  return diff;
}

}  // namespace wal2json
