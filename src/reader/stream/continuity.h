#pragma once

// Whether the server can go on exactly where the destination ends. If it cannot, that is an error
// which says what happened: nothing here ever skips ahead.

#include "reader/server/connection.h"
#include "reader/stream/settings.h"
#include "reader/stream/writer.h"

namespace wal2json::reader {

// Of several hosts, this passes over a standby that has no slot of its own to read.
Connection connect_to_source(const Settings& settings);

// Holds the state against the server and its slot. A new destination gets the slot's position, and
// the slot is created first if the settings allow. Nothing is committed.
void join_source(const Settings& settings, Connection& sql, Connection& replication,
                 Writer& writer);

// Someone else can move the slot until it is being read, so this is asked again then.
void check_slot_position(const Settings& settings, Connection& sql, const Writer& writer);

}  // namespace wal2json::reader
