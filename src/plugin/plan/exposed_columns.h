#pragma once

// Finds the columns that a rename would expose: those that the lists of columns matched only by a
// former name. It raises one error whose hint has all the entries to add, so that one retry is
// enough.
//
// A table that is not selected counts too. A later rename may bring it back, and by then nothing
// would tell what its columns were called.

#include "plugin/server/server.h"

#include "plugin/plan/listed_columns.h"

namespace wal2json {

// As a list of tables would have it.
const char* entry_for(const TableName& table);

// It is allocated in the current memory context.
class ExposedColumns {
 public:
  ExposedColumns(const Filters& filters, const Pins& pins) : filters_(filters), pins_(pins) {}

  void look_at(Oid table, Snapshot snapshot);
  void refuse_if_any() const;

 private:
  // An entry that the consumer has to add to a list.
  struct Entry {
    Oid table;
    FullName name;
    Treatment treatment;                    // says to which list, with kSend for `add-columns`
    const NamePattern* wildcard = nullptr;  // stands in the hint for the column's name
  };

  const PatternSet& list_for(Treatment treatment) const;
  const NamePattern* wildcard_for(const ListedColumns& pinned, const Entry& entry) const;
  void add_lost_wildcards(std::span<const LineageMember> lineage, Treatment treatment);
  bool has_lost_allow_list(const LineageMember& table) const;
  void add(Entry entry, std::span<const LineageMember> lineage);
  bool is_covered(const Entry& entry, std::span<const LineageMember> lineage) const;
  const char* problem() const;
  const char* advice_on(const char* option, Treatment treatment) const;

  const Filters& filters_;
  const Pins& pins_;
  ContextArena arena_{CurrentMemoryContext};
  Vector<Entry> wanted_;
};

}  // namespace wal2json
