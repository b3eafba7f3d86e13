#pragma once

// What SchemaChanges keeps of a table while one transaction is sent. None of it outlives the
// transaction, so a run that starts at any transaction sends the same records for it.

#include "plugin/server/server.h"

#include "plugin/plan/schema_state.h"

namespace wal2json {

struct TrackedTable {
  // For how much of the table the consumer's snapshots already show this transaction.
  enum class Coverage : uint8_t { kNone, kSomeLeaves, kAll };

  struct PendingStale {
    Stale::Reason reason;
    bool root_was_truncated = false;  // for the rewrite of another leaf
  };

  Oid key;
  SchemaState known;   // as the consumer has been told
  SchemaState before;  // differs only while a change from it to `known` is being sent
  bool is_reconciling;

  bool may_have_rows;
  bool is_being_truncated;
  bool is_altered;  // by DDL on itself, since the last row that was sent under its name

  // The rewrite that is under way, or the last one.
  Oid transient;  // the table that the server writes the new rows to
  bool is_starting_rewrite;
  bool skips_rewrite;  // its rows are not sent

  // A `stale` record to send before the table's next row or the commit, unless a rewrite sends all
  // its rows first.
  std::optional<PendingStale> pending_stale;

  bool is_introduced;  // the consumer is sure to know its name
  uint64 described;    // the digest of the definition that was last sent
  bool is_stale;       // `stale` has been sent for it
  std::optional<Coverage> coverage;
  uint64 definition_of_rows;  // for a root: the definition in the plan of its last row

  // Whether its rows are sent under its own name, and not under a root's.
  bool has_own_name() const { return known.sent_as == key; }
  bool had_own_name() const { return before.sent_as == key; }
};

}  // namespace wal2json
