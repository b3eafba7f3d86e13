#pragma once

// Sends the records of schema changes: descriptions, `gone` and `stale`. It leaves out those that
// the consumer's snapshots already show, and repeats within one transaction.

#include "plugin/server/server.h"

#include "plugin/decoding/after_snapshot.h"
#include "plugin/decoding/tracked_table.h"
#include "plugin/decoding/transactions.h"
#include "wal2json/format/schema_messages.h"

namespace wal2json {

// Whether an application's logical message has the prefix that schema-messages reserves. If so it
// warns, and the caller leaves the message out.
bool refuse_as_own_message(const Options& options, const FormatTraits& traits, const char* prefix);

class SchemaRecords {
 public:
  struct Parts {
    const LogicalDecodingContext* context;
    RowPipeline& pipeline;
    Transactions& transactions;
    const AfterSnapshot& after_snapshot;
    bool has_publications;
  };

  SchemaRecords(const Parts& parts, const ReorderBufferTXN* txn) : parts_(parts), txn_(txn) {}

  void describe(TrackedTable& table);
  void gone(TrackedTable& table);

  // Makes sure that the consumer knows the table's name. Call it before each change of `leaf` under
  // that name.
  void introduce(TrackedTable& table, const TrackedTable& leaf) {
    if (!std::exchange(table.is_introduced, true) && has_messages())
      send_outdated_name(table, leaf);
  }

  // `source` holds the stale rows: the table itself, or a partition of it. `range`, if given, is
  // that partition's state, and limits the record to the partition.
  void stale(TrackedTable& table, TrackedTable& source, Stale::Reason reason,
             const SchemaState* range = nullptr);

  // Sends the truncation that starts a rewrite, or `stale` if its rows cannot be sent. Returns
  // whether the caller is to send the rows.
  bool start_rewrite(TrackedTable& table);
  bool sends_rewrites_of(Oid table) const;

  // Whether any of the consumer's snapshots may already show this transaction.
  bool may_be_in_snapshot() const { return parts_.after_snapshot.may_have_seen(txn_); }
  // Whether a snapshot of `partition`, or of an ancestor of it below `root`, shows it.
  bool is_in_snapshot_under(Oid root, Oid partition) const;

 private:
  using Coverage = TrackedTable::Coverage;

  Coverage coverage_of(TrackedTable& table) const;
  Coverage coverage_of_leaves(Oid root) const;
  void send_outdated_name(TrackedTable& table, const TrackedTable& leaf);
  void send_description(TrackedTable& table);
  void send_stale(TrackedTable& table, Stale record);
  bool has_messages() const { return parts_.pipeline.traits().has_schema_messages; }
  bool wants_rewritten_rows() const;
  SchemaMessages messages() const;
  const Transaction& open() const;
  Lsn position() const { return parts_.context->write_location; }

  Parts parts_;
  const ReorderBufferTXN* txn_;
};

}  // namespace wal2json
