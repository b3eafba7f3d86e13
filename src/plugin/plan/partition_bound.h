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

}  // namespace wal2json
