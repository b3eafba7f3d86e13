#pragma once

// What every plan of one consumer is built with. It outlives all those plans.

#include "plugin/plan/built_in_types.h"
#include "plugin/plan/name_guard.h"
#include "plugin/plan/oldest_partitions.h"
#include "plugin/plan/printed_texts.h"
#include "plugin/plan/publications.h"
#include "plugin/values/hashes.h"
#include "wal2json/format/formats.h"
#include "wal2json/options/options.h"

namespace wal2json {

struct PlanTools {
  const Options& options;
  const FormatTraits& traits;
  Emitter& emitter;
  WriterEnvironment& writers;
  OldestPartitions& oldest_partitions;
  PrintedTexts& printed_texts;
  Publications* publications;              // null unless the consumer named some
  NameGuard* guard;                        // null unless a rename could let something out
  Hasher* hasher;                          // null unless it hashes some columns
  BuiltInTypes* built_in_types = nullptr;  // set by the PlanCache

  // Those that count when a table or a column is matched against the lists, or null.
  const Pins* pins() const {
    return guard != nullptr && guard->consumer_keeps_pins() ? &guard->pins() : nullptr;
  }
};

}  // namespace wal2json
