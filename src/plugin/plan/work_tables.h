#pragma once

// pg_repack and pg_squeeze rebuild a table by filling an ordinary one and swapping their files. So
// every row comes again under another name, which no filter for the real table matches.

#include "plugin/server/server.h"

#include "wal2json/format/events.h"

namespace wal2json {

bool is_work_table(const TableName& name);

}  // namespace wal2json
