#pragma once

// Reads a WAL record that changes the rows of one table, before the server has queued it.

#include "plugin/server/server.h"

#include "plugin/server/versions.h"
#include "wal2json/action.h"

namespace wal2json {

// A record that the server can skip if its rows are not wanted.
struct WalRow {
  Action action;
  TableFile file;
  bool ends_bulk_insert;  // the TOAST chunks of all its rows, if there are any, are let go here
};

// Returns nothing for any other record, or for one that the server combines with others: a row
// whose values it reassembles from the TOAST chunks before it, or a step of INSERT ... ON CONFLICT.
// A TOAST chunk looks like any other row here, and the caller must tell it by its file.
std::optional<WalRow> read_lone_row(XLogReaderState* record);

}  // namespace wal2json
