#include "plugin/server/workarounds/commit_views.h"

#include "plugin/server/memory.h"
#include "plugin/server/versions.h"
#include "plugin/server/wal_record.h"

namespace wal2json {

// The server has added this commit to its newest snapshot by now. A snapshot for decoding lists the
// transactions that it sees.
CommitViews::CommitViews(const LogicalDecodingContext* context)
    : after_(newest_snapshot(context)), before_(*after_) {
  const xl_xact_parsed_commit commit = parse_commit(context->reader);
  invalidations_ = {commit.msgs, static_cast<size_t>(commit.nmsgs)};
  own_xids_ = temporary_array<TransactionId>(static_cast<size_t>(commit.nsubxacts) + 1);
  *std::copy_n(commit.subxacts, commit.nsubxacts, own_xids_.begin()) =
      committed_xid(context->reader);
  std::ranges::sort(own_xids_);

  before_.xip = temporary_array<TransactionId>(after_->xcnt).data();
  const TransactionId* end =
      std::remove_copy_if(after_->xip, after_->xip + after_->xcnt, before_.xip,
                          [this](TransactionId xid) { return is_own(xid); });
  before_.xcnt = static_cast<uint32>(end - before_.xip);
}

Snapshot CommitViews::others_so_far() {
  others_so_far_ = without_own_changes();
  return &others_so_far_;
}

Snapshot CommitViews::put_in_force(Snapshot snapshot) {
  Snapshot previous = GetCatalogSnapshot(InvalidOid);
  HTAB* commands = HistoricSnapshotGetTupleCids();
  TeardownHistoricSnapshot(false);
  SetupHistoricSnapshot(snapshot, commands);
  return previous;
}

}  // namespace wal2json
