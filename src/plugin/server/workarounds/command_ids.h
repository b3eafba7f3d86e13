#pragma once

// Makes each catalog row that a transaction wrote appear at the right point of its replay.
//
// Fault: the server looks up by a row's place which command wrote it, and keeps the first that it
// hears of. After a rollback to a savepoint, vacuum can free that place for a later row, which then
// appears too early. Decoding gives a wrong name, or fails for good with "unexpected duplicate for
// tablespace".
// Majors: all, in the minor releases whose ReorderBufferChange has no tuplecid.subxid.
// Test: test/server/ddl/test_savepoints.py.
//
// Invariant: each place has the command of the last row that was put there. An earlier one was
// rolled back and removed, so nothing asks about it.

#include "plugin/server/server.h"

namespace wal2json {

// Call it at the start of each replay, before the catalog is read.
void correct_command_ids(ReorderBufferTXN* txn);

}  // namespace wal2json
