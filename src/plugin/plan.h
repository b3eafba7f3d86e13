#pragma once

#include "plugin/server.h"

#include "wal2json/action.h"
#include "wal2json/format/events.h"

namespace wal2json {

struct Dependency;
class RowFilter;

// All that is decided once for a table, so that a row needs no catalog look-up. It lies in its own
// memory context with all that it points to, and its names end in a NUL.
struct Plan {
  Oid relation = InvalidOid;
  ActionSet actions;  // as they are in the WAL; if there are none, nothing below is set

  const Layout* layout = nullptr;
  std::span<const uint16_t> sources;  // for each column that is sent, its place in a tuple
  const RowFilter* row_filter = nullptr;

  Identity identity = Identity::kNone;
  std::span<const ColumnIndex> key;  // in column order
  const char* why_no_identity = nullptr;

  TableName own_name;
  TableName sent_name;
  Oid sent_as = InvalidOid;  // an ancestor, if the rows go under its name

  uint64_t announced_at = 0;  // belongs to Announcements

  MemoryContext memory = nullptr;
  Dependency* dependencies = nullptr;
};

}  // namespace wal2json
