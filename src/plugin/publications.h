#pragma once

#include "plugin/server.h"

#include "plugin/invalidation.h"
#include "plugin/row_filter.h"
#include "plugin/versions.h"
#include "wal2json/action.h"

namespace wal2json {

// What the reader's publications say about one table, by pgoutput's rules.
struct Published {
  ActionSet actions;
  Oid as = InvalidOid;  // the table, or the ancestor that gives its name, filter and columns
  RowConditions conditions{};
  const Bitmapset* withheld = nullptr;  // attribute numbers of `as`
};

// Reads publications as they were at the change being decoded.
class Publications {
 public:
  Publications(std::span<const std::string> names, Arena& arena)
      : names_(names), warned_(arena.make_array<bool>(names.size())) {}

  // `lineage` is the table and then its ancestors.
  Published resolve(Relation relation, std::span<const Oid> lineage, Dependencies& dependencies);

 private:
  const Publication* find(size_t index);

  std::span<const std::string> names_;
  std::span<bool> warned_;
};

}  // namespace wal2json
