#pragma once

// What every plan of one reader is built with. It outlives all those plans.

#include "plugin/plan/oldest_partitions.h"
#include "plugin/plan/printed_texts.h"
#include "plugin/plan/publications.h"
#include "plugin/values/text_forms.h"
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
  Publications* publications;  // null unless the reader named some
};

}  // namespace wal2json
