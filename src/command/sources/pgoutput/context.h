#pragma once

// What the parts of one session share.

#include "command/sources/pgoutput/known_tables.h"
#include "command/sources/pgoutput/watch.h"

namespace wal2json::command::pgoutput {

struct Context {
  explicit Context(SlotContext& slot)
      : slot(slot),
        setup(slot.settings, slot.sql),
        policy(setup.options, slot.checkpoint.pins, setup.hasher.fingerprint()),
        watch(setup, policy, slot.sql),
        known(setup, policy, slot.checkpoint) {}

  // The tables that hold rows, as the latest look has them.
  std::vector<SelectedTable> selected_tables();

  SlotContext& slot;
  const Setup setup;
  Policy policy;
  CatalogWatch watch;
  KnownTables known;
};

}  // namespace wal2json::command::pgoutput
