#pragma once

// What the command line and the configuration file ask for, once it has been checked.

#include <string>
#include <variant>

#include "command/destinations/delta/delta.h"
#include "command/destinations/log/sinks.h"
#include "command/destinations/postgres/postgres.h"
#include "command/encodings/formats.h"
#include "command/engine/settings.h"
#include "command/pg/connection.h"

namespace wal2json::command {

struct Settings {
  // Without this, the destination is standard output, which keeps no checkpoint to look at.
  bool names_destination() const { return destination.index() != 0 || !state.empty(); }

  Address address;
  std::string slot;
  std::string plugin;  // empty unless the user has chosen
  std::string hash_key;
  bool creates_slot = false;
  PluginOptions typed_options;  // the user's, and format-version
  PluginOptions options;        // those as the plugin is to get them, and the format's presets

  const Format* format = nullptr;
  bool sends_truncates = false;
  std::variant<std::monostate, DirectorySettings, KafkaSettings, PostgresSettings, DeltaSettings,
               CallSettings>
      destination;
  std::string state;  // the folder of that flag
  bool has_whole_schema = false;

  EngineSettings engine;
  std::string metrics_address;

  bool as_json = false;             // for status and verify
  bool repairs = false;             // for verify
  std::vector<std::string> tables;  // for recopy and verify, as they were typed
};

}  // namespace wal2json::command
