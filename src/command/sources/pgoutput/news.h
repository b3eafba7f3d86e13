#pragma once

// What consumers must be told when the tables that they know of become others. Whenever rows may
// have changed in a way that the stream has not shown, the table is stale.

#include "command/sources/pgoutput/outline.h"

namespace wal2json::command::pgoutput {

// It is told in this order, since one table may take over another's name.
struct News {
  struct Departure {
    FactsPtr table;
    Gone::Reason reason;
  };

  struct Staleness {
    Stale::Reason reason;
    Outline table;
    std::optional<Outline> partition;  // set if only its rows have changed
  };

  bool empty() const { return departures.empty() && alterations.empty() && stale.empty(); }

  std::vector<Departure> departures;
  std::vector<Outline> alterations;
  std::vector<Staleness> stale;
};

// One table at one time.
struct Side {
  Side(const Catalog& catalog, Oid table, const FormatTraits& traits);

  Oid sent_as() const { return outline ? outline->root->oid : 0; }

  FactsPtr facts;                  // null if it does not exist
  std::optional<Outline> outline;  // set if it is selected
  bool is_beside_default = false;  // a default partition may take over its range
};

// Gathers the news of several tables, each of which has become what `catalog` has.
class NewsWriter {
 public:
  NewsWriter(const Catalog& catalog, const FormatTraits& traits)
      : catalog_(catalog), traits_(traits) {}

  // `was_known` tells whether consumers knew a table before.
  void compare(const Side& before, Oid table, const std::function<bool(Oid)>& was_known);

  // For the table that this one is sent as.
  void add_stale(Oid table, Stale::Reason reason);

  News take();

 private:
  void compare_places(const Side& before, const Side& after, bool is_root_known);
  std::optional<Stale::Reason> compare_rows(const Side& before, const Side& after) const;
  std::optional<Stale::Reason> compare_columns(const Outline& before, const Outline& after) const;
  void add_stale_partition(const Outline& partition, Stale::Reason reason);

  const Catalog& catalog_;
  const FormatTraits& traits_;
  News news_;
  std::set<Oid> altered_;
  std::map<Oid, News::Staleness> stale_tables_;
};

}  // namespace wal2json::command::pgoutput
