#pragma once

// The tables as consumers know them at the stream's position. The checkpoint keeps them, so that
// the next run finds what has happened in between.

#include "command/model/source.h"
#include "command/sources/pgoutput/fit.h"
#include "command/sources/pgoutput/news.h"

namespace wal2json::command::pgoutput {

class KnownTables {
 public:
  // It starts with those of the checkpoint.
  KnownTables(const Setup& setup, Policy& policy, Checkpoint& checkpoint);

  const Catalog& catalog() const { return catalog_; }

  // For a new destination, whose consumers are told of none of these.
  void start_with(const Catalog& tables, const std::set<Oid>& left_out);

  // Judges the tables under today's options, which are not those that they were stored with.
  void adopt_options(TableNews& news);

  // Set for the last look of a run. Those tables are then stale, and so is each that is watched by
  // its statistics, since those come late.
  using Doubts = std::optional<std::set<Oid>>;

  // Nothing if it is older than a row that has been fitted to.
  std::optional<News> adopt(const Reading& look, const Doubts& doubts);
  News adopt(Fit fit, uint32_t xid, const Catalog* later);

  // What adopting it would tell.
  News preview(const Catalog& look, const Doubts& doubts) const;

  // Whether they are just as in the last look that has passed.
  bool is_settled() const { return is_settled_; }

  // Those whose plans are outdated, since the last call.
  std::set<Oid> take_changed() { return std::exchange(changed_, {}); }

  // Brings the checkpoint up to date. That must be between two transactions.
  void store();

 private:
  using Changes = std::map<Oid, FactsPtr>;

  struct Difference {
    Changes changes;
    std::set<Oid> doubtful;  // whose rows may have changed, whatever their facts say
    bool is_whole = true;    // nothing of it is left for later
  };

  Difference difference_from(const Catalog& look, const Doubts& doubts) const;
  void compare_counters(const Facts& known, Facts& seen, bool doubts, Difference& difference) const;
  News apply(const Difference& difference, Catalog& catalog) const;
  void note(const Changes& changes);
  void free_name(const Facts& claimant, const Catalog* later, Changes& changes) const;
  void unselect(Oid table, Changes& changes) const;

  const Setup& setup_;
  Policy& policy_;
  Checkpoint& checkpoint_;
  Catalog catalog_;
  std::set<uint32_t> fitted_xids_;
  bool is_settled_ = false;
  bool has_doubted_ = false;
  std::set<Oid> changed_;
  std::set<Oid> unstored_;
};

// It differs whenever a table's rows would be read or sent differently.
uint64_t basis_of(const Facts& table);

}  // namespace wal2json::command::pgoutput
