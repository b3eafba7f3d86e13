#pragma once

// Works out what the consumer's publications say about a table, as they were at the change in hand.
//
// It selects what pgoutput selects, except that it never stops for good: a missing publication, or
// column lists that disagree, give a warning.

#include "plugin/server/server.h"

#include "plugin/plan/row_filter.h"
#include "plugin/server/dependencies.h"
#include "plugin/server/versions.h"
#include "wal2json/action.h"
#include "wal2json/filter/filters.h"

namespace wal2json {

// What the consumer's publications say about one table, by pgoutput's rules.
struct Published {
  ActionSet actions;
  Oid as = InvalidOid;  // the table, or the ancestor that gives its name, filter and columns
  RowConditions conditions{};
  const Bitmapset* withheld = nullptr;  // attribute numbers of `as`
  bool column_lists_disagree = false;

  bool has_row_filter() const { return std::ranges::any_of(conditions, std::identity{}); }
};

// Raises an error unless all that the consumer named exist today.
void require_publications(const Filters& filters);

class Publications {
 public:
  Publications(std::span<const std::string> names, Arena& arena)
      : names_(names), warned_(arena.make_array<bool>(names.size())) {}

  // `ancestry` is the table and then its ancestors.
  Published resolve(Relation relation, std::span<const Oid> ancestry, Dependencies& dependencies);

 private:
  const Publication* find(size_t index);

  std::span<const std::string> names_;
  std::span<bool> warned_;
};

}  // namespace wal2json
