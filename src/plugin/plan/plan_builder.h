#pragma once

// Builds a table's plan from the catalog. All that it reads there is recorded as a dependency, so
// that the plan is dropped before it can become untrue.

#include "plugin/server/server.h"

#include "plugin/plan/plan.h"
#include "plugin/plan/plan_tools.h"
#include "plugin/server/dependencies.h"

namespace wal2json {

// The plan goes to `arena`, and all else to the current memory context.
const Plan& build_plan(Relation relation, const PlanTools& tools, ContextArena& arena,
                       Dependencies& dependencies, bool with_state);

}  // namespace wal2json
