#pragma once

// Whether the server can go on exactly where the destination ends. If it cannot, that is a Gap
// which says what happened: nothing here ever skips ahead.

#include "command/sources/common/history.h"
#include "command/sources/common/slot_context.h"

namespace wal2json::command {

// Makes sure that the stored stream is this process's own, and that nobody else is using the slot.
// Gives whether the checkpoint is of this very server, so that its writer would be using that slot.
bool check_takeover(const SourceSettings& settings, Connection& sql, Connection& replication,
                    const Checkpoint& stored);

// Only a new destination can start from a new slot. Gives whether it has made one.
bool create_slot_if_needed(const SourceSettings& settings, Connection& sql, Connection& replication,
                           const Checkpoint& checkpoint, const Connection::Watch& while_waiting);

// Holds the checkpoint against the server and its slot, and reserves the slot. A new destination
// gets the slot's position. Tables whose copies show a past that this server lacks are outdated.
TableNews join_server(const SourceSettings& settings, Connection& sql, Connection& replication,
                      Checkpoint& checkpoint, const PeekCommits& peek);

// Someone else can move the slot until it is being read, so this is asked again then.
void check_slot_position(const SourceSettings& settings, Connection& sql,
                         const Checkpoint& checkpoint);

}  // namespace wal2json::command
