#pragma once

// The source that reads our own plugin: a slot for the changes, and its extension for the copies.

#include "command/model/source.h"
#include "command/pg/connection.h"

namespace wal2json::command {

struct SourceSettings {
  Address address;
  std::string slot;
  std::string format;           // the destination's, which the checkpoint must have too
  PluginOptions typed_options;  // the user's, and format-version
  PluginOptions options;        // those as the plugin is to get them, and the format's presets

  bool creates_slot = false;
  bool takes_snapshots = false;
  bool is_checkpoint_kept = true;  // so a later process may hold a server against it
  bool counts_rows = false;        // so each row in a document of format 1 is wanted as a change
};

// It connects, to learn the database's name.
std::unique_ptr<Source> open_wal2json_source(SourceSettings settings);

}  // namespace wal2json::command
