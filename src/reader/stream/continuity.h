#pragma once

// Whether the server can go on exactly where the destination ends. If it cannot, that is an error
// which says what happened: nothing here ever skips ahead.

#include "reader/server/connection.h"
#include "reader/stream/settings.h"
#include "reader/stream/writer.h"

namespace wal2json::reader {

// Of several hosts, this passes over a standby that has no slot of its own to read.
Connection connect_to_source(const Settings& settings);

// Opening a destination for writing can fence its current writer. So a new process first makes sure
// that the stored stream is its own, and that nobody else is using the slot.
void check_takeover(const Settings& settings, Connection& sql, const Destination& destination,
                    const State& stored);

// Holds the state against the server and its slot. A new destination gets the slot's position, and
// the slot is created first if the settings allow. Nothing is committed.
void join_source(const Settings& settings, Connection& sql, Connection& replication,
                 Writer& writer);

// Someone else can move the slot until it is being read, so this is asked again then.
void check_slot_position(const Settings& settings, Connection& sql, const Writer& writer);

// A table whose topic was deleted is copied again, or else that is a gap.
void check_lost_topics(const Settings& settings, Writer& writer);

}  // namespace wal2json::reader
