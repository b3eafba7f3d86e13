#pragma once

// The configuration file: TOML whose keys are the long flags. It is read into flags, so that both
// go through the same checks. No message here repeats a value, which may be a password.

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace wal2json::command {

enum class FlagKind : uint8_t { kSwitch, kValue, kList };

// By their names without the dashes.
using FlagKinds = std::map<std::string, FlagKind, std::less<>>;

struct ConfiguredFlag {
  std::string name;
  std::string value;  // of a switch, true or false
};

// `path` is for messages. Throws an Error of the kind kUsage.
std::vector<ConfiguredFlag> parse_config(std::string_view text, const std::string& path,
                                         const FlagKinds& flags);

std::vector<ConfiguredFlag> read_config(const std::string& path, const FlagKinds& flags);

}  // namespace wal2json::command
