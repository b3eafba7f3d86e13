#include "plugin/plan/name_guard.h"

#include "plugin/plan/exposed_columns.h"
#include "plugin/server/sqlstate.h"
#include "plugin/server/workarounds/commit_views.h"

extern "C" {
#include "storage/procarray.h"
#include "utils/json.h"
}

namespace wal2json {
namespace {

// The server sends INFO whatever client_min_messages says.
void report_pin(const Pin& pin, std::string_view hash_key, const XLogReaderState* reader) {
  StringInfo detail = makeStringInfo();
  appendStringInfoString(detail, "{\"entry\":");
  escape_json(detail, pin.entry());
  appendStringInfo(detail, ",\"table\":%u", pin.table);
  if (!hash_key.empty()) appendStringInfo(detail, ",\"hash_key\":\"%s\"", hash_key.data());
  if (reader != nullptr) {
    const XLogRecPtr from = reader->ReadRecPtr + 1;
    appendStringInfo(detail, R"(,"from":"%X/%X")", static_cast<uint32>(from >> 32),
                     static_cast<uint32>(from));
  }
  ereport(INFO, errcode(sqlstate_of(kPinSqlstate)), errmsg("keep this entry in \"withheld-names\""),
          errdetail("%s}", detail->data));
}

// Otherwise filter-tables goes by a table's present name alone.
bool pins_filtered_tables(const Filters& filters) {
  return (filters.pins || filters.guards_filtered_tables) && !filters.filtered_tables.empty();
}

}  // namespace

NameGuard::NameGuard(const Options& options, Hasher* hasher, MemoryContext memory)
    : filters_(options.filters),
      sends_as_root_(options.partition_root),
      reports_pins_(consumer_keeps_pins()),
      hasher_(hasher),
      pins_(memory) {
  if (!filters_.pins) return;
  for (const GivenPin& given : *filters_.pins) {
    pins_.find_or_add(given.table_oid, given.column_number,
                      {{given.schema, given.table}, given.column});
  }
}

bool NameGuard::is_needed(const Filters& filters) {
  return filters.has_column_lists() || pins_filtered_tables(filters);
}

// The rows of a streamed or a prepared transaction come before its commit shows what it renamed.
void NameGuard::before_plan(Oid table) {
  const bool may_be_renamed = HistoricSnapshotActive() && has_own_changes_so_far();
  if (may_be_renamed) {
    SnapshotData before = without_own_changes();
    pin_names(table, &before);
    if (!consumer_keeps_pins()) refuse_exposure({&table, 1}, nullptr);
  }
  if (may_be_renamed || consumer_keeps_pins()) pin_names(table, nullptr);
}

// A column gets the names of its ancestors and its sources as pins of its own. So they outlast
// DETACH PARTITION, NO INHERIT and DROP EXPRESSION, which leave the values where they are.
void NameGuard::pin_names(Oid table, Snapshot snapshot) {
  in_temporary_context([&] {
    const ListedColumns listed(filters_, &pins_, table, snapshot);
    if (listed.lineage().empty()) return;
    pin_table_names(listed.lineage());
    if (filters_.has_column_lists()) pin_column_names(listed);
  });
}

void NameGuard::pin_column_names(const ListedColumns& listed) {
  const LineageMember& own = listed.lineage().front();
  for (const NumberedColumn& column : own.columns) {
    for (const ConcealedName& each : listed.concealed_names_of(column.name)) {
      pin(own.oid, column.number, each);
    }
  }
}

// A source may have been renamed or dropped as well, so it is judged by all the names that it had.
void NameGuard::pin_former_sources(Oid table, Snapshot snapshot, TransactionId since) {
  if (!filters_.has_column_lists()) return;
  in_temporary_context([&] {
    const auto lineage = read_lineage(table, snapshot);
    if (lineage.empty()) return;
    const auto derivations = read_past_derivations(lineage.front(), since);
    if (derivations.empty()) return;
    const ListedColumns past(filters_, &pins_, read_past_lineage(table, since));
    for (const auto& [column, source] : derivations) {
      for (const ConcealedName& each : past.concealed_names_of_source(source)) {
        pin(table, column, each);
      }
    }
  });
}

void NameGuard::refuse_exposure_ahead_of_slots(Oid table) {
  TransactionId oldest = InvalidTransactionId;
  ProcArrayGetReplicationSlotXmin(nullptr, &oldest);
  if (consumer_keeps_pins() || !TransactionIdIsValid(oldest)) return;
  in_temporary_context([&] {
    const ListedColumns past(filters_, &pins_, read_past_lineage(table, oldest));
    if (past.lineage().empty()) return;
    pin_column_names(past);
    if (filters_.guards_filtered_tables) pin_past_table_names(table, past.lineage());
  });
  pin_former_sources(table, nullptr, oldest);
  refuse_exposure({&table, 1}, nullptr);
}

// Only the names that its rows would have gone under count: its own, or those of its roots.
void NameGuard::pin_past_table_names(Oid table, std::span<const LineageMember> past) {
  const auto today = read_lineage(table, nullptr);
  if (today.empty()) return;
  const Oid sent_as = sends_as_root_ && today.back().is_partitioned ? today.back().oid : table;
  for (const LineageMember& member : past) {
    const bool is_former_root = sends_as_root_ && member.is_partitioned &&
                                std::ranges::count(today, member.oid, &LineageMember::oid) == 0;
    if (member.oid == sent_as || is_former_root) {
      pin_matches(table, {&member.name, 1}, filters_.filtered_tables);
    }
  }
}

// The lists of columns also cover those that are yet to be added, so they pin the table.
void NameGuard::pin_table_names(std::span<const LineageMember> lineage) {
  const LineageMember& own = lineage.front();
  const bool goes_as_root = sends_as_root_ && lineage.size() > 1 && lineage.back().is_partitioned;
  auto names = names_of_table(own.oid, own.name, &pins_);
  // filter-tables does not apply to such a partition's own name, but it would to a pin of it.
  if (goes_as_root && pins_filtered_tables(filters_) &&
      matches(filters_.filtered_tables, own.name)) {
    names = names.subspan(1);
  }
  pin_matches(own.oid, names, filters_.tables_with_added_columns);
  pin_matches(own.oid, names, filters_.tables_with_concealed_columns);
  if (!pins_filtered_tables(filters_)) return;
  pin_matches(own.oid, names, filters_.filtered_tables);
  if (goes_as_root) {
    const LineageMember& root = lineage.back();
    pin_matches(own.oid, names_of_table(root.oid, root.name, &pins_), filters_.filtered_tables);
  }
}

bool NameGuard::matches(const PatternSet& list, const TableName& name) const {
  return list.matches(std::array{name.schema, name.table}, filters_.character_length);
}

void NameGuard::pin_matches(Oid table, std::span<const TableName> names, const PatternSet& list) {
  for (const TableName& name : names) {
    if (matches(list, name)) pin(table, InvalidAttrNumber, {{name}, Treatment::kWithhold});
  }
}

void NameGuard::pin(Oid table, AttrNumber column, const ConcealedName& concealed) {
  Pin& pin = pins_.find_or_add(table, column, concealed.name);
  if (!reports_pins_ || std::exchange(pin.is_reported, true)) return;
  report_pin(pin, concealed.treatment == Treatment::kHash ? hasher_->fingerprint() : "", reader_);
}

// Null unless only a pin keeps the table out. Otherwise it is the entry that would do so.
const char* NameGuard::entry_for_exposed(Oid table, Snapshot snapshot) const {
  CHECK_FOR_INTERRUPTS();
  const auto lineage = read_lineage(table, snapshot);
  if (lineage.empty()) return nullptr;
  const bool goes_as_root = sends_as_root_ && lineage.back().is_partitioned;
  const TableName& sent_name = (goes_as_root ? lineage.back() : lineage.front()).name;
  const auto is_filtered = [&](const TableName& name) {
    return matches(filters_.filtered_tables, name);
  };
  const auto pinned = names_of_table(table, lineage.front().name, &pins_).subspan(1);
  if (is_filtered(sent_name) || std::ranges::none_of(pinned, is_filtered)) return nullptr;
  return entry_for(sent_name);
}

void NameGuard::refuse_exposed_tables(std::span<const Oid> tables, Snapshot snapshot) const {
  in_temporary_context([&] {
    StringInfo entries = makeStringInfo();
    std::string_view last;  // a root's partitions all give its entry
    for (const Oid table : tables) {
      const char* entry = entry_for_exposed(table, snapshot);
      if (entry == nullptr || std::exchange(last, entry) == entry) continue;
      appendStringInfo(entries, "%s%s", entries->len > 0 ? "," : "", entry);
    }
    if (entries->len == 0) return;
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("a table would no longer be left out"),
            errdetail("A transaction took away the name that \"filter-tables\" matched."),
            errhint("Add %s to \"filter-tables\". To have it sent, read past this without the old "
                    "entry.",
                    entries->data));
  });
}

void NameGuard::refuse_exposure(std::span<const Oid> tables, Snapshot snapshot) const {
  if (filters_.guards_filtered_tables) refuse_exposed_tables(tables, snapshot);
  ExposedColumns exposed(filters_, pins_);
  for (const Oid table : tables) exposed.look_at(table, snapshot);
  exposed.refuse_if_any();
}

}  // namespace wal2json
