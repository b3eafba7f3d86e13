#pragma once

// Makes the one decision for each column: its Treatment. The plan keeps the result, and values,
// keys, defaults and error texts all go by that, so a new policy for columns is added only here.

#include "plugin/server/server.h"

#include "plugin/plan/listed_columns.h"
#include "plugin/plan/plan_tools.h"

namespace wal2json {

class ColumnPolicy {
 public:
  ColumnPolicy(const PlanTools& tools, Oid table, const Published& published,
               Dependencies& dependencies);

  // `attribute` may belong to any table of the same partition tree.
  Treatment treatment_of(const FormData_pg_attribute* attribute) const;

 private:
  const Published& published_;
  std::optional<ListedColumns> listed_;  // if there is a list of columns
};

}  // namespace wal2json
