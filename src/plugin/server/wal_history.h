#pragma once

// Finds the database's present point in the WAL, and checks that a snapshot's token comes from this
// database's past: the same cluster, on this timeline or an ancestor of it.

#include "plugin/server/server.h"

#include "wal2json/filter/snapshots.h"

namespace wal2json {

// The end of the WAL that was written, or on a standby replayed. It is the end of a record.
Moment current_moment();

// A position past every commit that a snapshot can have seen so far, which a stream gets to at
// once.
XLogRecPtr end_of_visible_commits();

// Puts the WAL up to that moment on disk, so that no crash can undo what happened before it.
void make_durable(const Moment& moment);

struct ForeignToken {
  size_t number;        // counted from 1
  const char* problem;  // completes a sentence about the token
};

inline constexpr const char* kForeignTokenHint =
    "Copy its table again from this server, and give the new token in its place.";

// The first token that speaks of another history than this database's. Its xids would stand for
// other transactions here.
std::optional<ForeignToken> first_foreign_token(const Snapshots& snapshots);

}  // namespace wal2json
