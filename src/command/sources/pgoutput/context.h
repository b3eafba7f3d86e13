#pragma once

// What the parts of one session share.

#include "command/sources/pgoutput/known_tables.h"
#include "command/sources/pgoutput/watch.h"

namespace wal2json::command::pgoutput {

struct Context {
  // `catalog` is a connection for the watch, if there is one to spare.
  explicit Context(SlotContext& slot, std::optional<Connection> catalog = std::nullopt)
      : slot(slot),
        setup(slot.settings, slot.sql),
        policy(setup.options, slot.checkpoint.pins, setup.hasher.fingerprint()),
        watch(setup, policy,
              catalog ? std::move(*catalog) : slot.sql.another(Connection::Mode::kSql)),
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
