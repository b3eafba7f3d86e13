#pragma once

// What the parts of one session share.

#include "command/sources/wal2json/parser.h"
#include "command/sources/wal2json/pins.h"
#include "command/sources/wal2json/plugin.h"
#include "command/sources/wal2json/source.h"

namespace wal2json::command {

struct SessionContext {
  // Pins that would end with the process would free a column at the next start. Without them the
  // plugin stops at the rename, and asks for an entry with the new name.
  PluginOptions pinned(const PluginOptions& options, Lsn start = kNever) const {
    if (!settings.is_checkpoint_kept && options.parsed().filters.has_column_lists()) return options;
    return with_pins(options, checkpoint.pins, start);
  }

  // The checkpoint's options, as each call of the plugin gets them.
  PluginOptions options() const { return pinned(checkpoint.origin.options.value()); }

  const SourceSettings& settings;
  Checkpoint& checkpoint;
  const Entries& stored;  // from which the checkpoint was read
  PinReports pin_reports;
  Connection sql;
  std::optional<Extension> extension;
  Parser parser;
  bool has_new_copy = false;  // since the last commit
};

}  // namespace wal2json::command
