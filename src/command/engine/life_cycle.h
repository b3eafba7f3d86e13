#pragma once

// A table's life cycle, as a pure function. Every reason to copy a table is one of these events.
//
//            CopyStarted            CopyFinished
//   waiting -------------> copying --------------> live
//      ^                    |   ^                    |
//      |         CopyFailed |   | CopyStarted        | WentStale, Outdated, PartitionChanged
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

// The stream may have sent some of its rows, though it has had no copy.
struct MayHaveRows {};

// The destination has no rows of one partition, which needs a copy. The others stay as they are.
struct PartitionChanged {
  Oid partition;
};

// A job has been given a part of it.
struct CopyStarted {};

// Consumers have been told that a copy of the whole table starts.
struct CopyAnnounced {};

struct CopyFinished {};

struct CopyFailed {
  std::string cause;
  std::string remedy;
};

// The process or its connection has ended. The copy goes on later with what is unread.
struct Interrupted {};

// The pause before its next copy is over, as at a start.
struct PauseEnded {};

}  // namespace event

using TableEvent = std::variant<event::Streamed, event::NeverSent, event::WentStale,
                                event::Outdated, event::MayHaveRows, event::PartitionChanged,
                                event::CopyStarted, event::CopyAnnounced, event::CopyFinished,
                                event::CopyFailed, event::Interrupted, event::PauseEnded>;

TableState after(TableState state, const TableEvent& event, WallTime now);

// Whether the destination has never been given any of its rows.
inline bool is_unsent(const TableState& state) {
  return state.phase != Phase::kLive && !state.is_stale &&
         state.progress.scope == CopyProgress::Scope::kNone && state.copied_partitions.empty();
}

inline bool needs_copy(const TableState& state) {
  return state.phase == Phase::kWaiting || state.phase == Phase::kSetAside;
}

}  // namespace wal2json::command
