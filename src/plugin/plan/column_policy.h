#pragma once

// Makes the one decision for each column: its Treatment. The plan keeps the result, and values,
// keys, defaults and error texts all go by that, so a new policy for columns is added only here.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/plan/publications.h"
#include "wal2json/filter/filters.h"

namespace wal2json {

// What the lists of columns alone make of a column of the table that has these names.
Treatment listed_treatment(const Filters& filters, std::span<const TableName> names,
                           std::string_view column);

class ColumnPolicy {
 public:
  // An entry of a list of columns counts if it names any table of `ancestry`.
  ColumnPolicy(const Filters& filters, std::span<const Oid> ancestry, const Published& published);

  // `attribute` may belong to any table of the same partition tree.
  Treatment treatment_of(const FormData_pg_attribute* attribute) const;

 private:
  const Filters& filters_;
  const Published& published_;
  std::span<TableName> names_;
};

}  // namespace wal2json
