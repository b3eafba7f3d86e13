#include "plugin/server/workarounds/catalog_timeline.h"

#include "plugin/server/lists.h"
#include "plugin/server/versions.h"
#include "plugin/server/wal_record.h"
#include "plugin/server/workarounds/abort_checks.h"

extern "C" {
#include "replication/snapbuild.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace wal2json {
namespace {

// Past this, the oldest commits are forgotten, and crossing one of them empties the caches instead.
constexpr size_t kMostRememberedBytes = size_t{8} << 20;

// Whether the running server carries out other transactions' invalidations within a replay.
bool server_moves_caches_forward() {
  static const long version =
      std::strtol(GetConfigOption("server_version_num", false, false), nullptr, 10);
  constexpr std::array kFirstMinors{18, 13, 9, 5};  // of 14, 15, 16 and 17
  const long major = version / 10000;
  return major >= 18 || (major >= 14 && version % 10000 >= kFirstMinors[major - 14]);
}

// Unlike an invalidation, this is not reported to anyone, so plans stay.
void empty_relation_cache() {
#if PG_VERSION_NUM < 130005 || PG_VERSION_NUM == 140000
  RelationCacheInvalidate();
#else
  RelationCacheInvalidate(false);
#endif
}

SnapshotId snapshot_in_force() {
  return SnapshotId(*GetCatalogSnapshot(InvalidOid));
}

// A relation that is open would be reloaded as soon as it is invalidated, and the query that called
// us may hold some that do not exist at this position. In an aborted subtransaction they are only
// marked, which is also how the server carries out invalidations between two replays.
template <typename Invalidate>
void without_reloading(Invalidate invalidate) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  without_abort_checks([&] {
    BeginInternalSubTransaction(nullptr);
    AbortCurrentTransaction();
    invalidate();
    RollbackAndReleaseCurrentSubTransaction();
  });
  CurrentResourceOwner = owner;
  MemoryContextSwitchTo(memory);
}

}  // namespace

CatalogTimeline::CatalogTimeline(const LogicalDecodingContext* context, MemoryContext memory)
    : context_(context), memory_(memory) {
  listen(memory);
}

void CatalogTimeline::note_commit() {
  last_noted_ = context_->reader->ReadRecPtr;
  const xl_xact_parsed_commit commit = parse_commit(context_->reader);
  if (commit.nmsgs > 0) remember(last_noted_, {commit.msgs, static_cast<size_t>(commit.nmsgs)});
}

// The server now carries out its invalidations, which covers all that the replay has read.
void CatalogTimeline::note_end_of_replay() {
  if (Commit* commit = present_commit()) commit->pages_read = pages_read();
}

bool CatalogTimeline::may_alter_tables(
    bool (*alters_no_table)(std::span<const SharedInvalidationMessage>)) {
  Commit* commit = present_commit();
  if (commit == nullptr) return parse_commit(context_->reader).nmsgs > 0;  // too many to remember
  const int64 pages_before = pages_read();
  const uint64 messages_before = SharedInvalidMessageCounter;
  commit->may_alter_tables = !alters_no_table(commit->invalidations);
  // An invalidation from another process reloads any relation that is open.
  if (SharedInvalidMessageCounter == messages_before)
    pages_of_judging_ += pages_read() - pages_before;
  return commit->may_alter_tables;
}

bool CatalogTimeline::may_cross_altered_tables_before(XLogRecPtr position) const {
  if (!may_cross_commits_before(position)) return false;
  if (!knows_commits_after(position_)) return true;
  for (const Commit* each = next_; each != nullptr && each->position < position;
       each = each->later) {
    if (each->may_alter_tables) return true;
  }
  return false;
}

// No callback is told of a commit in another database, though it can change roles for this one.
// It shows only in the invalidations, which the server carries out between two replays.
void CatalogTimeline::on_cache_row(int cache, uint32) {
  // A database's owner may use more schemas, but older servers keep their search path as it was.
  if (cache == DATABASEOID) assign_search_path(namespace_search_path, nullptr);
  if (std::ranges::find(kSharedCaches, cache) != kSharedCaches.end() && !HistoricSnapshotActive() &&
      context_->reader->ReadRecPtr != last_noted_) {
    last_unknown_ = context_->reader->ReadRecPtr;
  }
}

void CatalogTimeline::remember(XLogRecPtr position,
                               std::span<const SharedInvalidationMessage> invalidations) {
  while (oldest_ != nullptr &&
         remembered_bytes_ + invalidations.size_bytes() > kMostRememberedBytes) {
    forget_oldest();
  }
  if (invalidations.size_bytes() > kMostRememberedBytes) {
    last_unknown_ = position;
    return;
  }

  auto* commit = static_cast<Commit*>(
      MemoryContextAlloc(memory_, sizeof(Commit) + invalidations.size_bytes()));
  auto* copy = reinterpret_cast<SharedInvalidationMessage*>(commit + 1);
  std::ranges::copy(invalidations, copy);
  // The server carries them out itself before it reads the next record.
  *commit = {position, {copy, invalidations.size()}, pages_read(), newest_, nullptr};
  (newest_ != nullptr ? newest_->later : oldest_) = commit;
  newest_ = commit;
  remembered_bytes_ += invalidations.size_bytes();
}

void CatalogTimeline::forget_oldest() {
  Commit* commit = std::exchange(oldest_, oldest_->later);
  (oldest_ != nullptr ? oldest_->earlier : newest_) = nullptr;
  last_unknown_ = std::max(last_unknown_, commit->position);
  remembered_bytes_ -= commit->invalidations.size_bytes();
  pfree(commit);
}

// Decoding never goes back beyond the start of the oldest open transaction.
void CatalogTimeline::forget_what_is_behind() {
  if (oldest_ == nullptr) return;
  const auto open = transactions_in<&ReorderBufferTXN::base_snapshot_node>(
      context_->reorder->txns_by_base_snapshot_lsn);
  const XLogRecPtr in_use =
      open.empty() ? position_ : std::min(position_, open.front().base_snapshot_lsn);
  while (oldest_ != nullptr && oldest_->position < in_use) forget_oldest();
}

// The server does not show us the commits that an earlier run had acknowledged.
bool CatalogTimeline::knows_commits_after(XLogRecPtr position) const {
  return position > last_unknown_ && !SnapBuildXactNeedsSkip(context_->snapshot_builder, position);
}

// The server also looks things up on its own after the last change that we hear of. So entries can
// be from any time between the old position and the record being decoded.
void CatalogTimeline::start_at(XLogRecPtr position) {
  const XLogRecPtr earliest = std::min(position_, position);
  Commit* first = nullptr;
  next_ = nullptr;
  for (Commit* each = newest_; each != nullptr && each->position >= earliest;
       each = each->earlier) {
    first = each;
    if (each->position >= position) next_ = each;
  }
  if (knows_commits_after(earliest)) {
    repeat(first, nullptr);
  } else {
    without_reloading(InvalidateSystemCaches);
  }
  settle_at(position);
  forget_what_is_behind();
}

void CatalogTimeline::move_forward(XLogRecPtr position) {
  Commit* first = next_;
  while (next_ != nullptr && next_->position < position) next_ = next_->later;
  if (knows_commits_after(position_)) {
    repeat(first, next_);
  } else if (snapshot_in_force() != snapshot_) {
    without_reloading(InvalidateSystemCaches);
  }
  settle_at(position);
}

void CatalogTimeline::settle_at(XLogRecPtr position) {
  position_ = position;
  if (knows_commits_after(position)) {
    good_until_ = next_ != nullptr ? next_->position : PG_UINT64_MAX;
  } else {
    good_until_ = position;
    snapshot_ = snapshot_in_force();
  }
}

// The server opens a row's table, and puts its TOAST values together, before we can move on to that
// row. A table that we only looked at is not locked by this transaction, and so may have been
// altered by then. With its old entry the server would lose values, or fail for good.
void CatalogTimeline::leave_no_relation_behind() const {
  if (knows_commits_after(position_) && (next_ == nullptr || server_moves_caches_forward())) return;
  without_reloading(empty_relation_cache);
}

void CatalogTimeline::repeat(Commit* first, const Commit* end) const {
  const int64 now = pages_read();
  while (first != end && first->pages_read == now) first = first->later;
  if (first == end) return;
  without_reloading([&] {
    for (Commit* each = first; each != end; each = each->later) {
      if (std::exchange(each->pages_read, now) == now) continue;
      for (SharedInvalidationMessage& message : each->invalidations) {
        LocalExecuteInvalidationMessage(&message);
      }
    }
  });
}

}  // namespace wal2json
