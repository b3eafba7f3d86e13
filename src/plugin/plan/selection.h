#pragma once

// Decides whether a table is sent, under which name, and with which actions. It is the only code
// that does, so that all who ask get the same answer.

#include "plugin/server/server.h"

#include "plugin/plan/plan_tools.h"

namespace wal2json {

// Why a table is left out for its name.
enum class Exclusion : uint8_t {
  kNone,
  kFiltered,       // filter-tables matches it
  kFilteredByPin,  // filter-tables matches a name that it had
  kNotAdded,       // add-tables does not match it
  kWorkTable,      // it belongs to pg_repack or pg_squeeze
};

// It is allocated in the current memory context.
struct Selection {
  ActionSet actions;  // as they are in the WAL; empty if nothing of the table is sent
  Exclusion exclusion = Exclusion::kNone;
  Oid sent_as = InvalidOid;
  TableName sent_name;
  Published published;

  // The table, and then its ancestors if an option depends on them.
  std::span<const Oid> ancestry;

  // The start of `ancestry`, as far up as the table's rows fit. Only a partition that is being
  // detached can lack a column of an ancestor.
  std::span<const Oid> fitting_ancestry;
};

Selection select_table(Relation relation, const PlanTools& tools, Dependencies& dependencies);

}  // namespace wal2json
