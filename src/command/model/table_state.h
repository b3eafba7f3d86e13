#pragma once

// Where a table is in its life cycle. Only engine/life_cycle changes this, but for the progress
// within one copy.

#include <set>
#include <string>
#include <string_view>

#include "command/model/copy_progress.h"

namespace wal2json::command {

enum class Phase : uint8_t {
  kWaiting,  // it needs a copy
  kCopying,
  kLive,      // the destination has its rows, and the stream keeps them right
  kSetAside,  // it needs a copy and cannot have one, so the other tables go on without it
};

std::string_view name_of(Phase phase);

struct TableState {
  Phase phase = Phase::kWaiting;

  // The destination may hold rows of it that are wrong, so the next copy must replace them all.
  bool is_stale = true;

  CopyProgress progress;

  // Only a state of version 1 has these, in place of the progress: those of its first copy.
  std::set<Oid> copied_partitions;

  uint64_t rows_copied = 0;

  // Why it is not live, and what a person can do about that.
  std::string cause;
  std::string remedy;

  uint32_t failures = 0;  // of copies, since the last one that was finished
  uint32_t repeats = 0;   // how often in a row it has gone stale soon after a copy
  WallTime copied_at;
  WallTime due;  // of the next copy

  bool operator==(const TableState&) const = default;
};

}  // namespace wal2json::command
