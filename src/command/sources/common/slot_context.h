#pragma once

// What the parts of one session share, whichever plugin its slot is for.

#include "command/pg/connection.h"
#include "command/sources/common/parser.h"

namespace wal2json::command {

struct SourceSettings {
  Address address;
  std::string slot;
  std::string plugin;           // of the slot, or of the one that is to be made
  std::string format;           // the destination's, which the checkpoint must have too
  PluginOptions typed_options;  // the user's, and format-version
  PluginOptions options;        // those as the plugin is to get them, and the format's presets
  std::string hash_key;         // for pgoutput; the plugin has the server's

  bool creates_slot = false;
  bool takes_snapshots = false;
  bool is_checkpoint_kept = true;  // so a later process may hold a server against it
  bool counts_rows = false;        // so each row in a document of format 1 is wanted as a change
};

// A connection takes some milliseconds, so those that served the checks are passed on.
struct Connections {
  Connection sql;
  std::optional<Connection> replication;
  std::optional<Connection> catalog;  // a second one for SQL, whose caches are warm
};

struct SlotContext {
  // The one that is to spare, or else a new one.
  Connection take_replication() {
    if (!spare_replication) return sql.another(Connection::Mode::kReplication);
    return *std::exchange(spare_replication, std::nullopt);
  }

  const SourceSettings& settings;
  Checkpoint& checkpoint;
  Connection sql;
  std::optional<Connection> spare_replication;
  Parser parser;
};

}  // namespace wal2json::command
