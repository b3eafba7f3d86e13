#pragma once

// A table's life cycle, as a pure function. Every reason to copy a table is one of these events.
//
//            CopyStarted            CopyFinished
//   waiting -------------> copying --------------> live
//      ^                    |   ^                    |
//      |         CopyFailed |   | CopyStarted        | WentStale, Outdated
//      |                    v   |                    |
//      +---- Outdated ---- set_aside                 |
//      +---------------------------------------------+

#include <variant>

#include "command/model/table_state.h"

namespace wal2json::command {
namespace event {

// The stream has had all its rows, since it was created there.
struct Streamed {};

// The destination has none of its rows.
struct NeverSent {};

// The stream says that a copy is needed. That can happen again and again, so such copies back off.
struct WentStale {
  std::string cause;
  std::string remedy;  // for when it keeps happening
};

// Anything else has made the copy wrong: new options, a restore, a deleted topic, a request.
struct Outdated {
  std::string cause;
};

struct CopyStarted {
  bool is_whole = true;  // and not of one partition
};

struct RowsCopied {
  uint64_t count;
};

struct PartitionCopied {
  Oid partition;
};

struct CopyFinished {};

struct CopyFailed {
  std::string cause;
  std::string remedy;
};

// The process or its connection has ended, and with it any copy.
struct Interrupted {};

// The pause before its next copy is over, as at a start.
struct PauseEnded {};

}  // namespace event

using TableEvent =
    std::variant<event::Streamed, event::NeverSent, event::WentStale, event::Outdated,
                 event::CopyStarted, event::RowsCopied, event::PartitionCopied, event::CopyFinished,
                 event::CopyFailed, event::Interrupted, event::PauseEnded>;

TableState after(TableState state, const TableEvent& event, WallTime now);

inline bool needs_copy(const TableState& state) {
  return state.phase == Phase::kWaiting || state.phase == Phase::kSetAside;
}

}  // namespace wal2json::command
