#include "wal2json/filter/snapshots.h"

#include <algorithm>

namespace wal2json {

void Snapshots::add(ParsedToken token) {
  const auto cover = [&](std::span<const uint32_t> tables, CopiedAs copied_as) {
    for (const uint32_t table : tables) {
      covers_.insert({table, copied_as, token.horizon(), tokens_.size()});
    }
  };
  cover(token.tables, CopiedAs::kItself);
  cover(token.partitions, CopiedAs::kPartition);
  horizon_ = std::max(horizon_, token.horizon());
  has_branch_ = has_branch_ || token.is_branch;
  tokens_.push_back(std::move(token));
}

// The newest snapshot comes first, and nearly always settles it. An older one can have the later
// horizon only if it was taken in REPEATABLE READ.
bool Snapshots::saw(uint32_t table, CopiedAs copied_as, uint32_t xid, uint64_t commit_lsn) const {
  const auto end = covers_.lower_bound({table, copied_as, commit_lsn, SIZE_MAX});
  for (auto cover = covers_.lower_bound({table, copied_as, UINT64_MAX, SIZE_MAX}); cover != end;
       ++cover) {
    if (tokens_[cover->token].saw(xid, commit_lsn)) return true;
  }
  return false;
}

}  // namespace wal2json
