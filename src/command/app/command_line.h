#pragma once

// The flags of each subcommand, read from the command line and from the configuration file.

#include <optional>
#include <span>
#include <string>

#include "command/app/settings.h"

namespace wal2json::command {

struct Invocation {
  std::string subcommand;
  bool has_config = false;
  Settings settings;
};

// Gives nothing if it has shown the help or the version. Throws an Error of the kind kUsage.
std::optional<Invocation> read_command_line(std::span<char* const> words);

}  // namespace wal2json::command
