#pragma once

// Reads a WAL record that changes the rows of one table, before the server has queued it.

#include "plugin/server/server.h"

#include "plugin/server/versions.h"
#include "wal2json/action.h"

namespace wal2json {

// A record that the server can do without, if its rows are not wanted.
struct WalRow {
  Action action;
  TableFile file;
  bool ends_bulk_insert;  // the TOAST chunks of all its rows, if there are any, are let go here
};

// Gives nothing for any other record, and for one that the server joins with others: a row whose
// values it puts together from the chunks before it, or a step of INSERT ... ON CONFLICT. A chunk
// is told only by its file.
std::optional<WalRow> read_lone_row(XLogReaderState* record);

}  // namespace wal2json
