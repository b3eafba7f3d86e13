#pragma once

// Whether the server can go on exactly where the destination ends. If it cannot, that is an error
// which says what happened: nothing here ever skips ahead.

#include "reader/server/connection.h"
#include "reader/stream/settings.h"
#include "reader/stream/writer.h"

namespace wal2json::reader {

// Opening a destination for writing can fence its current writer. So a new process first makes sure
// that the stored stream is its own, and that nobody else is using the slot.
void check_takeover(const Settings& settings, Connection& sql, const Destination& destination,
                    const State& stored);

// Only a new destination can start from a new slot. Gives whether it has made one.
bool create_slot_if_needed(const Settings& settings, Connection& sql, Connection& replication,
                           const State& state);

// Holds the state against the server and its slot, and reserves the slot. A new destination gets
// the slot's position. Nothing is committed.
void join_source(const Settings& settings, Connection& sql, Connection& replication,
                 Writer& writer);

// Reserves the slot again when the stream has been left for copies.
void keep_slot_for_copies(const Settings& settings, Connection& sql);

// Someone else can move the slot until it is being read, so this is asked again then.
void check_slot_position(const Settings& settings, Connection& sql, const Writer& writer);

// A table whose topic was deleted is copied again, or else that is a gap.
void check_lost_topics(const Settings& settings, Writer& writer);

}  // namespace wal2json::reader
