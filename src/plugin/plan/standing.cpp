#include "plugin/plan/standing.h"

#include "plugin/server/digest.h"

namespace wal2json {
namespace {

uint64 digest_of(const Standing& standing) {
  Digest digest;
  digest.add_bytes_of(standing.state).add_bytes_of(standing.file).add_bytes_of(standing.sent_as);
  digest.add_bytes_of(standing.definition).add_bytes_of(standing.row_filter);
  digest.add(standing.own_name.schema).add(standing.own_name.table);
  for (const Oid ancestor : standing.ancestry) digest.add_bytes_of(ancestor);
  for (const ColumnStanding& column : standing.columns) {
    digest.add_bytes_of(column.own_position).add_bytes_of(column.treatment);
    digest.add_bytes_of(column.name).add_bytes_of(column.shape).add_bytes_of(column.value_form);
  }
  for (const Spelling& spelling : standing.spellings) digest.add_bytes_of(spelling);
  return digest.value();
}

// The item of a sorted array that has this key, or null.
template <typename Item, typename Key>
const Item* find_sorted(std::span<const Item> items, Key Item::*member, Key key) {
  const auto found = std::ranges::lower_bound(items, key, {}, member);
  return found != items.end() && (*found).*member == key ? &*found : nullptr;
}

void add_drift_of_column(Drift& drift, const ColumnStanding* before, const ColumnStanding& now) {
  if (before == nullptr) {
    if (!is_sent(now.treatment)) return;
    drift.first_new_column =
        std::min(now.own_position, drift.first_new_column.value_or(now.own_position));
    drift.in_columns |= now.has_missing_value;
    drift.has_unshown_values |= now.has_unshown_missing_value;
  } else if (before->treatment != now.treatment) {
    // A column that a rename takes out of the stream just leaves the R record.
    drift.in_filter |= now.treatment != Treatment::kWithhold;
  } else if (is_sent(now.treatment)) {
    drift.in_spelling |= before->own_position != now.own_position;
    drift.in_form |= before->value_form != now.value_form;
    drift.in_form |=
        before->shape != now.shape && !(before->takes_new_fields && now.takes_new_fields);
  }
}

}  // namespace

Standing Standing::kept_in(Arena& arena) const {
  Standing kept = *this;
  kept.ancestry = arena.copy_array(ancestry);
  kept.sent_name = {arena.copy(sent_name.schema), arena.copy(sent_name.table)};
  kept.own_name = {arena.copy(own_name.schema), arena.copy(own_name.table)};
  if (bound) kept.bound = arena.copy(*bound);
  kept.columns = arena.copy_array(columns);
  kept.spellings = arena.copy_array(spellings);
  if (digest == 0) kept.digest = digest_of(kept);
  return kept;
}

// Labels and fields that only one of the two has are new, and so in no row of the other.
Drift drift_between(const Standing& before, const Standing& now) {
  Drift drift{.in_filter = before.row_filter != now.row_filter};
  for (const ColumnStanding& column : now.columns) {
    add_drift_of_column(
        drift, find_sorted(before.columns, &ColumnStanding::position, column.position), column);
  }
  for (const ColumnStanding& column : before.columns) {
    if (!is_sent(column.treatment)) continue;
    const auto* same = find_sorted(now.columns, &ColumnStanding::position, column.position);
    drift.in_columns |= same == nullptr || !is_sent(same->treatment) || same->name != column.name;
  }
  for (const Spelling& spelling : now.spellings) {
    const Spelling* old = find_sorted(before.spellings, &Spelling::subject, spelling.subject);
    drift.in_spelling |= old != nullptr && old->digest != spelling.digest;
  }
  return drift;
}

}  // namespace wal2json
