#pragma once

// Applies filter-columns, add-columns and hash-columns to one table's columns, under one snapshot.
//
// A column goes by several names, and the strictest entry for any of them counts: its own, those
// of the same column in the table's ancestors, those that are pinned to any of these, and those of
// the columns that it is computed from.

#include "plugin/server/server.h"

#include "plugin/plan/pins.h"
#include "plugin/plan/plan.h"
#include "plugin/server/lineage.h"
#include "wal2json/filter/filters.h"

namespace wal2json {

// Whether the first two names of an entry match the table.
bool is_for_table(const Filters& filters, const PatternSet::Entry& entry, const TableName& table);

// A name by which the lists withhold or hash a column.
struct ConcealedName {
  FullName name;
  Treatment treatment;
};

// It is allocated in the current memory context.
class ListedColumns {
 public:
  // `pins` may be null, and so may `snapshot`, for the one in force.
  ListedColumns(const Filters& filters, const Pins* pins, Oid table, Snapshot snapshot);

  // For a lineage that is no single moment's. It knows of no generated columns.
  ListedColumns(const Filters& filters, const Pins* pins, std::span<const LineageMember> lineage)
      : filters_(filters), pins_(pins), lineage_(lineage) {}

  std::span<const LineageMember> lineage() const { return lineage_; }

  ListedColumns without_pins() const;

  // Gives kSend, kHash or kWithhold.
  Treatment treatment_of(std::string_view column) const;

  // Every name that has a part in that. It needs a table that exists.
  std::span<const ConcealedName> concealed_names_of(std::string_view column) const;

  // Those by which any column is concealed that is computed from this one.
  std::span<const ConcealedName> concealed_names_of_source(AttrNumber source) const;

 private:
  std::span<const ConcealedName> by_own_names(std::string_view column) const;
  std::span<const ConcealedName> by_sources(std::string_view column) const;
  std::span<const TableName> tables_with(std::string_view column, const Pins* pins) const;
  void add_by_column_pins(std::string_view column, Vector<ConcealedName>& found) const;

  const Filters& filters_;
  const Pins* pins_;
  std::span<const LineageMember> lineage_;
  std::span<const Derivation> derivations_;
};

}  // namespace wal2json
