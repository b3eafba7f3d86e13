#pragma once

// The values of --format. Each says what it needs of the plugin, and which encoding writes it.

#include <span>
#include <string_view>

#include "command/encodings/encoding.h"

namespace wal2json::command {

// What the command has of a plugin's option, unless the user says otherwise.
struct Preset {
  std::string_view name;
  std::string_view value;
  std::string_view why_fixed;  // if it is not empty, the user may not say otherwise
};

struct Format {
  std::string_view name;
  int version;  // of the plugin's format that it is made from
  std::span<const Preset> presets;
  bool suits_topics;
  std::unique_ptr<Encoding> (*make_encoding)(Sink& sink, Context& context);  // null for tables

  // Whether consumers get the plugin's own lines.
  bool is_verbatim = true;
};

// The first is the default.
std::span<const Format> formats();

// For a destination that keeps tables, and so has no encoding.
const Format& format_for_tables();

}  // namespace wal2json::command
