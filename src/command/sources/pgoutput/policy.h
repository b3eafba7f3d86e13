#pragma once

// What the options make of a table and its columns. As in the plugin, a name by which something is
// withheld or hashed is pinned, and goes on counting after a rename.

#include "command/model/checkpoint.h"
#include "command/sources/pgoutput/catalog.h"

namespace wal2json::command::pgoutput {

class Policy {
 public:
  // It keeps `pins` up to date, and at once takes out those that the options no longer call for.
  Policy(const Options& options, Pins& pins, std::string hash_key_fingerprint);

  // Whether it could be sent, going by its own and its ancestors' names alone.
  bool may_select(const Catalog& catalog, const Facts& table) const;

  // Both need its lineage in the catalog. The first sets Facts::sent_as, and each column's position
  // and treatment.
  void judge(const Catalog& catalog, Facts& table) const;
  void pin_names(const Catalog& catalog, const Facts& table);

  // By its pins alone, so it also serves a column that has been dropped.
  Treatment pinned_treatment(Oid table, int column) const;

  // A root stays selected when its last partition leaves, so that its rows are discarded. A table
  // that was watched by its statistics stays so when it gains a key, until its updates are
  // published.
  void remember(const Facts& table);
  bool was_watched(Oid table) const { return watched_.contains(table); }

  void forget_tables(const std::function<bool(Oid)>& is_gone);
  std::vector<GivenPin> pins() const;
  size_t pins_made() const { return pins_made_; }

  // The tables whose hashed columns were pinned under another key.
  const std::set<Oid>& rehashed_tables() const { return rehashed_; }

 private:
  // A column's, or with no `column` a table's.
  struct Name {
    auto operator<=>(const Name&) const = default;
    wal2json::TableName of_table() const { return {schema, table}; }

    std::string schema;
    std::string table;
    std::string column;
  };
  using Concealed = std::map<Name, Treatment>;

  std::vector<Name> names_of(const Facts& table) const;
  std::vector<const Facts*> with_lineage(const Catalog& catalog, const Facts& table) const;
  bool matches(const PatternSet& list, const Name& name) const;
  bool is_worth_pinning(const Name& name) const;
  Treatment treatment_of(const Name& name) const;
  Oid decide_sent_as(const Catalog& catalog, const Facts& table) const;
  Concealed by_own_names(const std::vector<const Facts*>& lineage, const std::string& column) const;
  Concealed by_sources(const std::vector<const Facts*>& lineage, const ColumnFacts& column) const;
  Treatment treatment_of(const std::vector<const Facts*>& lineage, const ColumnFacts& column) const;
  void pin(Oid table, int column, const Name& name);

  const Options& options_;
  const Filters& filters_;
  Pins& stored_;
  const std::string fingerprint_;
  std::map<std::pair<Oid, int>, std::set<Name>> pins_;
  size_t pins_made_ = 0;
  std::set<Oid> rehashed_;
  std::set<Oid> roots_;
  std::set<Oid> watched_;
};

}  // namespace wal2json::command::pgoutput
