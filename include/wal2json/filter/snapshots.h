#pragma once

// The tokens that a consumer gave in after-snapshot, indexed by table. A look-up neither allocates
// nor throws, and takes time logarithmic in their number.

#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "wal2json/filter/snapshot_token.h"

namespace wal2json {

class Snapshots {
 public:
  void add(ParsedToken token);

  std::span<const ParsedToken> tokens() const { return tokens_; }
  bool has_branch() const { return has_branch_; }

  // The latest of the tokens' horizons, or 0.
  uint64_t horizon() const { return horizon_; }

  enum class CopiedAs : bool { kItself, kPartition };

  // Whether any such snapshot of the table saw a transaction, given as for SnapshotToken::saw().
  bool saw(uint32_t table, CopiedAs copied_as, uint32_t xid, uint64_t commit_lsn) const;

 private:
  struct Cover {
    uint32_t table;
    CopiedAs copied_as;
    uint64_t horizon;
    size_t token;

    auto operator<=>(const Cover&) const = default;
  };

  std::vector<ParsedToken> tokens_;
  std::set<Cover, std::greater<>> covers_;
  uint64_t horizon_ = 0;
  bool has_branch_ = false;
};

}  // namespace wal2json
