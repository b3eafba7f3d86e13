#include "plugin/rows/row_selector.h"

#include "plugin/plan/row_filter.h"

extern "C" {
#include "utils/datum.h"
}

namespace wal2json {
namespace {

Cell cell_of(const Tuple& tuple, const Plan& plan, size_t column) {
  const size_t source = plan.sources[column];
  return {tuple.value(source), static_cast<ColumnIndex>(column), tuple.is_null(source)};
}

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
    select_identity(plan, change);
    if (change.identity == Identity::kNone) {
      is_incomplete_ = true;
      if (!admits_without_identity(plan, change.action)) return false;
    }
  }
  if (change.has_new_row()) select_new_row(plan, change);
  if (change.action == Action::kUpdate && change.identity == Identity::kWholeRow &&
      traits_.lists_changed_columns) {
    select_changed(plan, descriptor, change);
  }
  return !trimmer_ || trimmer_->trim(plan, change);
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

void RowSelector::select_identity(const Plan& plan, Change& change) {
  size_t count = 0;
  if (plan.identity.kind == Identity::kKey) {
    // The server logs an update's old key only if it changed or is stored out of line.
    const Tuple& tuple = old_.exists() ? old_ : new_;
    for (const ColumnIndex column : plan.identity.key) {
      if (!tuple.has_value(plan.sources[column])) return;  // a key is sent whole or not at all
      old_cells_[count++] = cell_of(tuple, plan, column);
    }
  } else if (plan.identity.kind == Identity::kWholeRow && old_.exists()) {
    for (size_t column = 0; column < plan.sources.size(); ++column) {
      const Cell cell = cell_of(old_, plan, column);
      if (old_.is_unchanged(plan.sources[column])) continue;
      if (!cell.is_null || options_.include_null_keys) old_cells_[count++] = cell;
    }
  } else {
    return;
  }
  change.identity = plan.identity.kind;
  change.old_row = {old_cells_.data(), count};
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

void RowSelector::select_new_row(const Plan& plan, Change& change) {
  if (plan.sends_tuple_as_is && !new_.may_have_unchanged()) [[likely]] {
    change.new_row = new_.cells();
    return;
  }
  size_t sent = 0;
  size_t unchanged = 0;
  for (size_t column = 0; column < plan.sources.size(); ++column) {
    if (new_.is_unchanged(plan.sources[column])) [[unlikely]] {
      unchanged_[unchanged++] = static_cast<ColumnIndex>(column);
    } else {
      new_cells_[sent++] = cell_of(new_, plan, column);
    }
  }
  change.new_row = {new_cells_.data(), sent};
  change.unchanged = {unchanged_.data(), unchanged};
  is_incomplete_ |= unchanged > 0 && change.action == Action::kInsert;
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

void RowSelector::select_changed(const Plan& plan, TupleDesc descriptor, Change& change) {
  size_t count = 0;
  for (const Cell& cell : change.new_row) {
    const uint16_t source = plan.sources[cell.column];
    const FormData_pg_attribute* attribute = TupleDescAttr(descriptor, source);
    const bool same = cell.is_null || !old_.has_value(source)
                          ? cell.is_null && old_.is_null(source)
                          : is_same(cell.value, old_.value(source), attribute);
    if (!same) changed_[count++] = cell.column;
  }
  change.changed = {changed_.data(), count};
}

}  // namespace wal2json
