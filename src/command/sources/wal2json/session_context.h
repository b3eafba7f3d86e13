#pragma once

// What the parts of one session share.

#include "command/sources/wal2json/pins.h"
#include "command/sources/wal2json/plugin.h"
#include "command/sources/wal2json/source.h"

namespace wal2json::command {

struct SessionContext : SlotContext {
  // Adds the option withheld-names. A destination that keeps no checkpoint would forget the pins,
  // and send a renamed table or column at its next start. So it gets none, and the plugin stops at
  // the rename.
  PluginOptions pinned(const PluginOptions& options, Lsn start = kNever) const {
    if (!settings.is_checkpoint_kept && withholds_by_name(options.parsed()))
      return options.has("guard-filtered-tables") ? options
                                                  : options.with("guard-filtered-tables", "on");
    return with_pins(options, checkpoint.pins, start);
  }

  // The checkpoint's options, as each call of the plugin gets them.
  PluginOptions options() const { return pinned(checkpoint.stream.options.value()); }

  // Adds the pins that have been reported to the checkpoint.
  void store_pins();

  // Takes out those that the stream no longer needs.
  void prune_pins();

  const Entries& stored;  // from which the checkpoint was read
  PinReports pin_reports;
  std::optional<Extension> extension;
  size_t pins_kept = 0;  // by the last search for dropped tables
};

}  // namespace wal2json::command
