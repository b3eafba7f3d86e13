#pragma once

// All that is decided once for a table, so that a row needs no catalog look-up.
//
// Only build_plan() writes a plan; everyone else is given it as const. All that it points to lasts
// as long as it does, and its names end in a NUL.

#include "plugin/server/server.h"

#include "plugin/plan/shown_key.h"
#include "plugin/server/tuple.h"
#include "wal2json/action.h"
#include "wal2json/filter/treatment.h"
#include "wal2json/format/events.h"

namespace wal2json {

class RowFilter;
struct SchemaState;

struct Plan {
  Oid relation = InvalidOid;
  ActionSet actions;  // as they are in the WAL; if there are none, only `schema_state` is set too
  const SchemaState* schema_state = nullptr;  // see PlanCache::plan_with_state()

  Oid sent_as = InvalidOid;  // an ancestor, if the rows go under its name
  TableName own_name;
  TableName sent_name;

  // The same, as name_for_notice() gives them. The columns go by their place in the tuple, and are
  // empty unless notices_may_fail().
  TableName shown_own_name{};
  TableName shown_sent_name{};
  std::span<const std::string_view> shown_columns{};

  std::span<const Storage> storage;       // for each place in a tuple
  std::span<const Treatment> treatments;  // likewise
  std::span<const uint16_t> sources;      // for each column that is sent, its place in a tuple
  bool sends_tuple_as_is = false;         // each place is sent, and in that order
  RowIdentity identity;
  ShownKey shown_key;
  const RowFilter* row_filter = nullptr;
  const Layout* layout = nullptr;

  // Where tables are described apart from their rows, these tell one description from another.
  uint64 name_digest = 0;
  uint64 description_digest = 0;            // covers the name too
  mutable uint64 described_in_version = 0;  // DescribedTables' note, which spares it a look-up
};

}  // namespace wal2json
