#include "plugin/decoding/startup_checks.h"

#include "plugin/plan/column_entries.h"
#include "plugin/plan/publications.h"
#include "plugin/server/sendable_text.h"
#include "plugin/server/versions.h"
#include "wal2json/format/formats.h"

extern "C" {
#include "utils/resowner.h"
}

namespace wal2json {
namespace {

void check_server_version(const Options& options) {
  if (WAL2JSON_HAS_STREAMING || (!options.stream_changes && !options.two_phase)) return;
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("option \"%s\" needs PostgreSQL 14 or later",
                 options.stream_changes ? "stream-changes" : "two-phase"));
}

// Switching between a PREPARE and its COMMIT PREPARED would lose or repeat that transaction's rows.
void check_two_phase(const LogicalDecodingContext* context, const Options& options) {
  if (!traits_of(options).supports_two_phase || options.two_phase == is_two_phase_slot(context))
    return;
  const char* slot = NameStr(context->slot->data.name);
  if (options.two_phase) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("option \"two-phase\" is on, but slot \"%s\" is not a two-phase slot", slot),
            errhint("Leave the option out, or use a slot that was created with two_phase."));
  }
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("slot \"%s\" is a two-phase slot, but option \"two-phase\" is off", slot),
          errhint("Turn the option on, or use a slot that was created without two_phase."));
}

void warn_of_entry(const char* option, const char* entry, const EntryMatch& reach) {
  if (!reach.matches) {
    ereport(WARNING, errmsg("entry \"%s\" of parameter \"%s\" matches no column", entry, option),
            errhint("Names are case-sensitive, and are matched as they were at each change."));
  } else if (const char* relative = get_rel_name(reach.uncovered_relative)) {
    relative = name_for_notice(relative);
    ereport(WARNING,
            errmsg("entry \"%s\" of parameter \"%s\" does not cover table \"%s\"", entry, option,
                   relative),
            errdetail("That table is sent with the column, which it gives to a materialized view."),
            errhint("Add an entry for it, or leave it out with \"filter-tables\"."));
  }
}

void check_columns(const Filters& filters, ColumnList list) {
  const auto reaches = match_entries(filters, *list.entries);
  size_t faulty = 0;
  for (size_t place = 0; place < reaches.size(); ++place) {
    const EntryMatch& reach = reaches[place];
    if ((reach.matches && !OidIsValid(reach.uncovered_relative)) || ++faulty > kMaxWarnings)
      continue;
    warn_of_entry(list.option, list.entries->entries()[place].text.c_str(), reach);
  }
  if (faulty > kMaxWarnings) {
    ereport(WARNING,
            errmsg("%zu entries of parameter \"%s\" may leave a column in", faulty, list.option),
            errdetail("Only the first %zu are named.", kMaxWarnings));
  }
}

void check_catalog(const Filters& filters) {
  if (!filters.publications && !filters.has_column_lists()) return;
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const bool in_walsender = !IsTransactionState();
  if (in_walsender) StartTransactionCommand();
  require_publications(filters);
  for (const ColumnList list : filters.column_lists()) check_columns(filters, list);
  if (in_walsender) CommitTransactionCommand();
  MemoryContextSwitchTo(memory);
  CurrentResourceOwner = owner;
}

}  // namespace

void check_at_startup(const LogicalDecodingContext* context, const Options& options) {
  check_server_version(options);
  check_two_phase(context, options);
  check_catalog(options.filters);
}

}  // namespace wal2json
