#pragma once

// Keeps a rename from exposing what the lists of tables and columns withhold or hash.
//
// The lists match names, so the guard pins each matching name to its table or column, where it goes
// on matching after a rename. A consumer that gave `withheld-names` stores pins between runs, so
// each is reported to it and stays in force. Any other consumer would lose them at a restart. Its
// pins last for one transaction, and serve only to raise an error if that exposes a column, or
// under `guard-filtered-tables` a table.

#include "plugin/server/server.h"

#include "plugin/plan/listed_columns.h"
#include "plugin/values/hashes.h"
#include "wal2json/options/options.h"

namespace wal2json {

class NameGuard {
 public:
  NameGuard(const Options& options, Hasher* hasher, MemoryContext memory);

  static bool is_needed(const Filters& filters);

  bool consumer_keeps_pins() const { return filters_.pins.has_value(); }
  Pins& pins() { return pins_; }

  // For a caller whose messages the consumer does not store.
  void report_nothing() { reports_pins_ = false; }

  // For a stream. Each report then says where it was made: a run that starts no later finds the pin
  // by itself, at the right moment.
  void report_positions_of(const XLogReaderState* reader) { reader_ = reader; }

  // Call it before anything is decided for the table, and for the one that its rows go under.
  void before_plan(Oid table);

  // Pins the names by which the table, or a column of it, is withheld or hashed in `snapshot`.
  void pin_names(Oid table, Snapshot snapshot);

  // Pins the names of their sources to the columns that the transaction `since`, or a later one,
  // has turned from generated into plain ones. They need not be generated in any snapshot.
  void pin_former_sources(Oid table, Snapshot snapshot, TransactionId since);

  // For a snapshot, which is ahead of the stream. Raises the error that the stream would, if it has
  // yet to pass a rename that exposes the table or a column of it.
  void refuse_exposure_ahead_of_slots(Oid table);

  // Raises an error if only a pin still withholds or hashes a column of these tables, or under
  // guard-filtered-tables a whole one.
  void refuse_exposure(std::span<const Oid> tables, Snapshot snapshot) const;

 private:
  const char* entry_for_exposed(Oid table, Snapshot snapshot) const;
  void refuse_exposed_tables(std::span<const Oid> tables, Snapshot snapshot) const;
  void pin_column_names(const ListedColumns& listed);
  void pin_table_names(std::span<const LineageMember> lineage);
  void pin_past_table_names(Oid table, std::span<const LineageMember> past);
  bool matches(const PatternSet& list, const TableName& name) const;
  void pin_matches(Oid table, std::span<const TableName> names, const PatternSet& list);
  void pin(Oid table, AttrNumber column, const ConcealedName& concealed);

  const Filters& filters_;
  bool sends_as_root_;
  bool reports_pins_;
  Hasher* hasher_;
  const XLogReaderState* reader_ = nullptr;
  Pins pins_;
};

}  // namespace wal2json
