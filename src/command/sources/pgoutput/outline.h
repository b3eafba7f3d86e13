#pragma once

// A table as consumers are to see it: the columns that are sent, and how its rows are identified.
// It decides as the plugin's plan does, and needs only the catalog.

#include "command/sources/pgoutput/catalog.h"
#include "command/sources/pgoutput/tuple.h"
#include "wal2json/format/formats.h"
#include "wal2json/format/snapshot_records.h"

namespace wal2json::command::pgoutput {

struct Outline {
  // The table must be selected.
  Outline(const Catalog& catalog, FactsPtr table, const FormatTraits& traits);

  NamedTable named() const { return {{root->schema, root->name}, root->oid}; }
  NamedTable named_part() const { return {{table->schema, table->name}, table->oid}; }
  bool is_partition() const { return table != root; }

  FactsPtr table;
  FactsPtr root;  // that it is sent as

  // Each has its number in `table`, and all else as it is shown.
  std::vector<ColumnFacts> columns;
  bool is_partial = false;

  // Of its description. These are places in `columns`, in the index's order.
  ReplicaIdentity declared = ReplicaIdentity::kNothing;
  std::vector<ColumnIndex> key;
  std::vector<ColumnIndex> primary_key;
  bool primary_key_is_deferrable = false;
  std::vector<ColumnIndex> row_key;
  bool row_key_is_deferrable = false;

  // Of its changes. The key is in the columns' order.
  Identity identity = Identity::kNone;
  std::vector<ColumnIndex> identity_key;

  // Of a partition, unless they would show what is withheld. It has a condition only if its range
  // is fixed.
  std::optional<std::string> bound;
  std::optional<std::string> condition;

  // Only for a table that is read with SQL. They come after the others, and are in no key.
  void append_unsent(const std::vector<std::string>& names);

  // Null if it is not sent.
  const ColumnFacts* column(int number) const;

  // Nothing unless all of them are sent.
  std::vector<ColumnIndex> places_of(const std::vector<int>& numbers) const;
};

}  // namespace wal2json::command::pgoutput
