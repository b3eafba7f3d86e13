#pragma once

// Looks at the WAL's own bytes, for the questions that no view of the server's answers.

#include "command/model/checkpoint.h"
#include "command/pg/slots.h"

namespace wal2json::command {

// Of the latest WAL, but none of it before `earliest`.
WalSample sample_wal(const Connection& sql, Lsn earliest);

// The WAL must reach to the sample's end. Gives nothing if the server no longer has that file.
std::optional<bool> matches_wal(const Connection& sql, const WalSample& sample);

// Whether the slot has stood still since the WAL was begun anew, as pg_upgrade does just before it
// makes the slots: no transaction has written anything between that and the slot's position.
bool is_at_start_of_wal(Connection& sql, const Slot& slot);

}  // namespace wal2json::command
