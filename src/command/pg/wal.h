#pragma once

// Looks at the WAL's own bytes, for the questions that no view of the server's answers.

#include "command/pg/slots.h"

namespace wal2json::command {

// Whether the slot has stood still since the WAL was begun anew, as pg_upgrade does just before it
// makes the slots: no transaction has written anything between that and the slot's position.
bool is_at_start_of_wal(Connection& sql, const Slot& slot);

}  // namespace wal2json::command
