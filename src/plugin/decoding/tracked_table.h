#pragma once

// What is kept of a table while one transaction is sent. None of it outlives the transaction, so a
// run that starts there sends the same records.

#include "plugin/server/server.h"

#include "plugin/plan/schema_state.h"

namespace wal2json {

struct TrackedTable {
  // How much of the transaction the consumer's snapshots already show of it.
  enum class Coverage : uint8_t { kNone, kSomeLeaves, kAll };

  struct PendingStale {
    Stale::Reason reason;
    bool root_was_truncated = false;  // the consumer has been told to empty its root
  };

  Oid key;
  SchemaState known;   // as the consumer has been told
  SchemaState before;  // differs only while a change from it to `known` is being sent
  bool is_reconciling;

  bool may_have_rows;
  bool is_being_truncated;
  bool is_altered;  // since the last row under its name

  // The rewrite that is under way, or the last one.
  Oid transient;
  bool is_starting_rewrite;
  bool skips_rewrite;

  // It is stale for this reason, unless a rewrite comes before its next row and the commit.
  std::optional<PendingStale> pending_stale;

  bool is_introduced;  // the consumer is sure to know its name
  uint64 described;    // the definition that was last sent
  bool is_stale;       // and the consumer has been told
  std::optional<Coverage> coverage;
  uint64 definition_of_rows;  // that of the last row of one of its partitions

  // Whether the consumer knows it as a table, and not just as a part of one.
  bool has_own_name() const { return known.sent_as == key; }
  bool had_own_name() const { return before.sent_as == key; }
};

}  // namespace wal2json
