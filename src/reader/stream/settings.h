#pragma once

// What the command line asks for. It has been checked, and does not change.

#include <optional>
#include <string>
#include <variant>

#include "reader/destinations/destination.h"
#include "reader/encodings/encoding.h"
#include "reader/server/plugin_options.h"

namespace wal2json::reader {

struct Settings {
  Address address;
  std::string slot;
  const Format* format = nullptr;
  PluginOptions typed_options;  // the user's, and format-version
  PluginOptions options;        // those, as the plugin is to get them, and the format's presets

  std::variant<std::monostate, DirectorySettings, KafkaSettings> destination;
  bool creates_slot = false;
  bool takes_snapshots = false;
  bool sends_truncates = false;
  size_t jobs = 1;
  bool until_now = false;
  std::optional<Lsn> until;
  bool reconnects = true;
  std::string metrics_address;

  const std::string& name() const {
    const auto* kafka = std::get_if<KafkaSettings>(&destination);
    return kafka != nullptr ? kafka->prefix : slot;
  }
};

}  // namespace wal2json::reader
