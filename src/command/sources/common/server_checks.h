#pragma once

// Finds what would stop a stream or a copy, whichever plugin the slot is for.

#include "command/pg/connection.h"

namespace wal2json::command {

struct UnreadableTable {
  Oid oid;
  std::string label;
  Error error;
};

// Each row has a table's `oid` and `label`, the `role`, and whether that `may_select` from it. If
// it may, row-level security is in the way.
std::vector<UnreadableTable> unreadable_tables_in(const Result& found);

// Its error says which right the role lacks.
Connection connect_for_replication(Connection& sql);

// Each of these has `tell` print its findings. Those that can find errors count them.
int report_unreadable(const std::vector<UnreadableTable>& tables, Tell tell);

// Whether a replication connection can be made.
int check_replication(Connection& sql, Tell tell);

// Whether a failover could leave a destination ahead of the promoted standby.
void check_failover(Connection& sql, Tell tell);

}  // namespace wal2json::command
