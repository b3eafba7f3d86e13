#include "plugin/rows/row_selector.h"

#include "plugin/plan/row_filter.h"

extern "C" {
#include "utils/datum.h"
}

namespace wal2json {
namespace {

// Consumers match these texts.
int missing_identity_message(const FormatTraits& traits, Action action, const TableName& name) {
  if (traits.warns_by_table_alone) {
    return errmsg("table \"%s\" without primary key or replica identity is nothing",
                  name.table.data());
  }
  return errmsg("no tuple identifier for %s in table \"%s\".\"%s\"",
                action == Action::kUpdate ? "UPDATE" : "DELETE", name.schema.data(),
                name.table.data());
}

int missing_identity_detail(const RowIdentity& identity) {
  return identity.why_none != nullptr ? errdetail("%s", identity.why_none) : 0;
}

}  // namespace

bool RowSelector::select(const Plan& plan, TupleDesc descriptor, HeapTuple old_tuple,
                         HeapTuple new_tuple, Change& change) {
  if (change.has_new_row() && new_tuple == nullptr) [[unlikely]] {
    ereport(WARNING, errmsg("no tuple data for %s in table \"%s\"",
                            change.action == Action::kInsert ? "INSERT" : "UPDATE",
                            plan.shown_own_name.table.data()));
    is_incomplete_ = true;
    return false;
  }
  old_.load(old_tuple, descriptor, plan.storage);
  new_.load(new_tuple, descriptor, plan.storage);
  if (options_.fill_unchanged_toast) new_.fill_from(old_);
  if (plan.row_filter != nullptr && !apply_row_filter(plan, change)) return false;

  if (change.action != Action::kInsert) {
    picker_.pick_identity(plan, old_, new_, change);
    if (change.identity == Identity::kNone) {
      is_incomplete_ = true;
      if (!admits_without_identity(plan, change.action)) return false;
    }
  }
  if (change.has_new_row()) picker_.pick_new_row(plan, new_, change);
  is_incomplete_ |= !change.unchanged.empty() && change.action == Action::kInsert;
  if (change.action == Action::kUpdate && change.identity == Identity::kWholeRow &&
      traits_.lists_changed_columns) {
    picker_.pick_changed(plan, old_, change, [&](Datum left, Datum right, uint16_t source) {
      return is_same(left, right, TupleDescAttr(descriptor, source));
    });
  }
  return !picker_.trims() || trim(plan, change);
}

// To the consumer, a row that crosses the filter appears or disappears.
bool RowSelector::apply_row_filter(const Plan& plan, Change& change) {
  const RowFilter& filter = *plan.row_filter;
  const bool was_in = old_.exists() && filter.admits(change.action, old_, old_);
  const bool is_in = new_.exists() && filter.admits(change.action, new_, old_);
  if (!was_in && !is_in && (old_.exists() || new_.exists())) return false;
  if (old_.exists() && new_.exists() && was_in != is_in) {
    change.action = is_in ? Action::kInsert : Action::kDelete;
    new_.fill_from(old_);
  }
  return options_.filters.actions.contains(change.action);
}

bool RowSelector::admits_without_identity(const Plan& plan, Action action) const {
  if (options_.missing_identity == MissingIdentity::kEmit) return true;
  if (options_.missing_identity == MissingIdentity::kError) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            missing_identity_message(traits_, action, plan.shown_own_name),
            missing_identity_detail(plan.identity),
            errhint("A primary key or REPLICA IDENTITY helps only later changes. To get past this "
                    "one, set \"missing-identity\" to warn or emit."));
  }
  ereport(WARNING, missing_identity_message(traits_, action, plan.shown_own_name),
          missing_identity_detail(plan.identity));
  return false;
}

// Equal stored bytes spare the decompression. A value that is too large to send never gets one, so
// it counts as changed if it was only compressed another way.
bool RowSelector::is_same(Datum left, Datum right, const FormData_pg_attribute* attribute) const {
  if (left == right) return true;
  if (attribute->attlen == -1) {
    if (datumIsEqual(left, right, false, -1)) return true;
    if (options_.max_value_size > 0 && size_of_value(left) > options_.max_value_size) return false;
  }
  return datum_image_eq(left, right, attribute->attbyval, attribute->attlen);
}

// No value is decompressed or fetched for this.
bool RowSelector::trim(const Plan& plan, Change& change) {
  return picker_.trim(plan, change, [&](Datum value, uint16_t source) {
    return plan.storage[source].kind == Storage::Kind::kVarlena ? size_of_value(value) : 0;
  });
}

}  // namespace wal2json
