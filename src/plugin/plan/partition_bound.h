#pragma once

// Prints a partition's bound, unless that would show values of a column that is not sent as it is.
// It takes no lock.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/values/text_forms.h"

namespace wal2json {

// FOR VALUES ..., or DEFAULT. `plan` is that of the partition, or of one below it.
std::optional<std::string_view> print_bound(Oid partition, const Plan& plan,
                                            WriterEnvironment& writers);

// What the rows of the plan's partition have in common, among those of the table that they are sent
// as. It is SQL that holds whatever happens to other partitions, and that needs no object of this
// database. So there is none for a default or a hash partition, beside a default partition that is
// partitioned itself, or for a key with an expression, a collation or an operator class.
std::optional<std::string_view> print_condition(const Plan& plan, WriterEnvironment& writers);

}  // namespace wal2json
