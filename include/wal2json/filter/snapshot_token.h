#pragma once

// What a snapshot of some tables saw, and the text in which a consumer keeps that.
//
// The text is stored data: a token of any earlier version must stay readable. It is hexadecimal,
// and holds the version, the fields below as varints, and a checksum.

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "wal2json/json/buffer.h"

namespace wal2json {

// Of the notice that a piece sends while it has nothing else to send.
inline constexpr std::string_view kStillReadingSqlstate = "01WP2";

// A point in the history of one database.
struct Moment {
  uint64_t cluster = 0;  // the system identifier
  uint32_t database = 0;
  uint32_t timeline = 0;
  uint64_t position = 0;
};

struct SnapshotToken {
  // The snapshot saw no transaction that committed later.
  Moment until;

  // It saw the transactions before this one, except for those that were running. Each of those is
  // given as its distance below `next_xid`, which keeps their order across wraparound.
  uint32_t next_xid = 0;
  std::span<const uint32_t> running;  // ascending

  // Those that were copied under their own names, and those under an ancestor's. Both ascend.
  std::span<const uint32_t> tables;
  std::span<const uint32_t> partitions;

  // Set if a partitioned table was copied under an ancestor's name. The copy then also stands for
  // partitions that it no longer had.
  bool is_branch = false;

  // No commit that the snapshot saw starts here or later. A standby can be in the middle of
  // replaying a commit, which then starts at `until` or behind a page header there.
  uint64_t horizon() const { return until.position + 64; }

  // Takes a top-level transaction, and where its commit record starts.
  bool saw(uint32_t xid, uint64_t commit_lsn) const;
};

void put_token(Buffer& out, const SnapshotToken& token);

// A token together with the lists that it points to.
class ParsedToken : public SnapshotToken {
 public:
  enum class Fault : uint8_t { kDamaged, kTooNew };

  static std::variant<ParsedToken, Fault> parse(std::string_view text);

 private:
  struct Lists {
    std::vector<uint32_t> running;
    std::vector<uint32_t> tables;
    std::vector<uint32_t> partitions;
  };

  ParsedToken() = default;

  std::shared_ptr<Lists> lists_ = std::make_shared<Lists>();
};

}  // namespace wal2json
