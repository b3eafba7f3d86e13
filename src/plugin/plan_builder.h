#pragma once

#include "plugin/server.h"

#include "plugin/invalidation.h"
#include "plugin/oldest_partitions.h"
#include "plugin/plan.h"
#include "plugin/publications.h"
#include "plugin/values/text_forms.h"
#include "wal2json/format/emitter.h"
#include "wal2json/options/options.h"

namespace wal2json {

// What every plan of a run is built with.
struct PlanTools {
  const Options& options;
  Emitter& emitter;
  WriterEnvironment& writers;
  OldestPartitions& oldest_partitions;
  Publications* publications;  // null unless the reader named some
};

// Fills in `plan`, in `arena`. All else goes to the current memory context.
void build_plan(Plan& plan, Relation relation, const PlanTools& tools, ContextArena& arena,
                Dependencies& dependencies);

}  // namespace wal2json
