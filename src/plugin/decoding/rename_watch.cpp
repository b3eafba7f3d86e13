#include "plugin/decoding/rename_watch.h"

#include "plugin/decoding/altered_objects.h"
#include "plugin/server/catalog.h"
#include "plugin/server/wal_record.h"
#include "plugin/server/workarounds/reading_ahead.h"

namespace wal2json {

void RenameWatch::before_commit_is_noted() {
  if (parse_commit(context_->reader).nmsgs > 0) {
    read_catalog_of_record(context_, timeline_, [this] {
      CommitViews commit(context_);
      commit.look_before([&] { look_at(commit); });
    });
  }
}

// Only the names from before the commit are pinned. Those from after it would count in the replay,
// and the consumer would never be told that a column is withheld from then on.
void RenameWatch::look_at(CommitViews& commit) {
  Vector<Oid> altered;
  auto& objects = ContextArena(CurrentMemoryContext).make<AlteredObjects>(commit, filters_);
  for (const AffectedTable& affected : objects.all_affected()) {
    CHECK_FOR_INTERRUPTS();
    altered.push_back(affected.table);
    guard_.pin_names(affected.table, commit.before());
    guard_.pin_former_sources(affected.table, commit.after(), committed_xid(context_->reader));
  }
  if (guard_.consumer_keeps_pins()) {
    forget_dropped_tables(altered.items(), commit.after());
  } else if (!guard_.pins().empty()) {
    guard_.refuse_exposure(altered.items(), commit.after());
    guard_.pins().forget_all();
  }
}

// The transaction that drops a table can have rows of it, so its pins stay until the next one.
void RenameWatch::forget_dropped_tables(std::span<const Oid> altered, Snapshot after) {
  for (const Oid table : to_array(dropped_)) guard_.pins().forget(table);
  list_free(std::exchange(dropped_, NIL));
  for (const Oid table : altered) {
    if (read_class(table, after)) continue;
    dropped_ = in_context(memory_, [&] { return lappend_oid(dropped_, table); });
  }
}

// A name that the transaction both gave and took away is in the catalog on neither side of the
// commit. Only the plans of its rows pinned it, so it is checked after the replay.
void RenameWatch::after_replay(const ReorderBufferTXN* txn) {
  if (guard_.consumer_keeps_pins() || guard_.pins().empty()) return;
  if (txn->ninvalidations > 0) guard_.refuse_exposure(guard_.pins().tables(), nullptr);
  guard_.pins().forget_all();
}

}  // namespace wal2json
