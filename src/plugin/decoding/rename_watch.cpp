#include "plugin/decoding/rename_watch.h"

#include "plugin/plan/column_policy.h"
#include "plugin/server/catalog.h"

namespace wal2json {
namespace {

// Most of these are gone by now, and the system cache would remember each absent OID.
bool is_logged_table(Oid relation) {
  return relation_exists(relation) && is_decoded_table(relation);
}

bool is_missing_publication(const std::string& name) {
  return !OidIsValid(get_publication_oid(name.c_str(), true));
}

}  // namespace

void RenameWatch::look_before(const ReorderBufferTXN* txn, CatalogTimeline& timeline,
                              RowPipeline& pipeline) {
  commit_.look_before(txn, timeline, [&] {
    for (const AffectedTable& affected : altered_.in_all()) {
      in_passing_memory([&] {
        if (has_concealed_column(affected.table)) tables_.push_back(affected.table);
      });
    }
    look(pipeline);
  });
}

// A plan would warn of a publication that is yet to be made, though no row has been skipped.
void RenameWatch::look(RowPipeline& pipeline) const {
  if (filters_.publications &&
      std::ranges::any_of(*filters_.publications, is_missing_publication)) {
    return;
  }
  for (const Oid table : tables_.items()) {
    CHECK_FOR_INTERRUPTS();
    in_passing_memory([&] {
      if (is_logged_table(table)) pipeline.current_plan(table);
    });
  }
}

bool RenameWatch::has_concealed_column(Oid table) const {
  CHECK_FOR_INTERRUPTS();
  if (!is_logged_table(table)) return false;
  const Published everything;
  const ColumnPolicy policy(filters_, read_ancestry(table), everything);
  bool found = false;
  scan_columns(table, [&](const FormData_pg_attribute& column) {
    found |= is_concealed(policy.treatment_of(&column));
  });
  return found;
}

}  // namespace wal2json
