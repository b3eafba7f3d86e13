// Committing: the files are written first, then the journal, and then each table's own log.

#include "command/destinations/delta/lake.h"

namespace wal2json::command::delta {

bool Lake::settle() {
  folders_.forget_plans();
  to_show_.clear();
  for (const Oid oid : touched_) {
    if (awaits_copy(oid)) make_void(oid);
    attempt(oid, [&](LakeTable& table) { prepare(oid, table); });
  }
  if (!findings_.empty()) return true;
  const auto has_left = [&](const std::string& folder, Oid oid) {
    return !tables_.contains(oid) ||
           (to_show_.contains(oid) && tables_.at(oid).rows.folder() != folder);
  };
  folders_.plan_to_empty(has_left, start_.checkpoint->position);
  return false;
}

// It is a draft from here until the commit, so that it keeps its files whatever its folder shows.
void Lake::prepare(Oid oid, LakeTable& table) {
  const std::string folder = folder_for(table.name);
  const bool may_show = is_live(oid) && is_name_free(oid, folder);
  if (may_show) folders_.check_writable(folder);
  if (may_show && table.rows.folder() != folder) table.rows.move_to(folder);
  table.draft = table.rows.finish();
  table.standing = Standing::kDraft;
  if (!may_show) return;
  const bool is_as_we_left_it =
      folders_.table_in(folder) == oid && folders_.version_of(folder) == table.version;
  if (!is_as_we_left_it && !has_files(workshop_.store, folder, table.draft))
    throw Error(Error::kTable, "some of its files were deleted");
  folders_.plan(folder, oid, table.rows.layout(), table.draft, start_.checkpoint->position);
  to_show_.insert(oid);
}

// The news that another table has given the name up can come a moment later.
bool Lake::is_name_free(Oid oid, const std::string& folder) const {
  const Oid other = folders_.table_in(folder);
  const bool is_taken = other != oid && tables_.contains(other) &&
                        tables_.at(other).standing == Standing::kShown &&
                        (!touched_.contains(other) || folder_for(tables_.at(other).name) == folder);
  return !is_taken && !folders_.is_planned(folder);
}

void Lake::commit(Entries changes, bool is_last) {
  for (const Oid oid : to_show_) {
    tables_.at(oid).standing = Standing::kShown;
    tables_.at(oid).draft.clear();
  }
  for (const Oid oid : touched_) store_table(oid, changes);
  folders_.store_in(changes);
  journal_.commit(std::move(changes));
  folders_.publish();
  journal_.forget_before(wall_time() - settings_.retention);  // its statistics have values

  std::erase_if(touched_, [&](Oid oid) {
    return !tables_.contains(oid) || tables_.at(oid).standing != Standing::kDraft;
  });
  open_.clear();
  written_ = memory_ = 0;
  for (const Oid oid : std::exchange(to_show_, {})) compact(oid);
  vacuum(is_last);
}

void Lake::store_table(Oid oid, Entries& changes) {
  for (const auto& [path, add] : entries_under(journal_.entries(), draft_entries(oid))) {
    changes[draft_entries(oid) + path] = "";
  }
  std::string& record = changes[fmt::format("{}{}", TableRecord::kEntry, oid)];
  if (!tables_.contains(oid)) return;
  LakeTable& table = tables_.at(oid);
  const TableRows& rows = table.rows;
  record =
      TableRecord{table.name, rows.folder(), table.standing, rows.schema(), rows.layout()}.json();
  if (table.standing == Standing::kVoid) table.draft.clear();
  table.version = -1;
  for (const auto& [path, file] : table.draft) {
    changes[draft_entries(oid) + path] = file->as_add(true).at("add").dump();
  }
  for (const Field& field : rows.layout().fields()) {
    if (!field.exact || !table.inexact_columns.insert(field.position).second) continue;
    warn(fmt::format("column {} of table {} has a value that its Delta type cannot hold",
                     in_quotes(field.name), table.name.label()),
         fmt::format("Each such value is in the new column {}, as text.",
                     in_quotes(field.exact->name)));
  }
}

// This changes no row, so the journal need not know.
void Lake::compact(Oid oid) try {
  LakeTable& table = tables_.at(oid);
  if (table.rows.compact()) folders_.rearrange(table.rows.folder(), table.rows.finish());
} catch (const Error& error) {
  if (error.kind != Error::kTable) throw;
  reject(oid, error);
}

// The stream waits meanwhile, so many tables take their turns over several commits.
void Lake::vacuum(bool is_last) {
  std::set<std::string> with_drafts;
  for (const Oid oid : touched_) with_drafts.insert(tables_.at(oid).rows.folder());
  const Clock::time_point deadline = is_last ? Clock::time_point::max() : Clock::now() + 1s;
  next_tidy_ = std::max(folders_.vacuum(with_drafts, deadline), Clock::now() + settings_.file_age);
}

}  // namespace wal2json::command::delta
