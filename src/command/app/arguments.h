#pragma once

// The command line's values as they were typed, and the checks that make settings of them. No
// message here repeats a value that may be a password.

#include <optional>
#include <string>
#include <vector>

#include "command/app/settings.h"

namespace wal2json::command {

struct Arguments {
  Settings settings;  // those that need no check

  std::optional<std::string> slot;
  std::optional<std::string> plugin;
  std::optional<std::string> hash_key_file;
  std::optional<std::string> format;
  std::vector<std::string> options;
  std::optional<std::string> until;
  std::optional<std::string> metrics;
  std::optional<std::string> copy_rate;
  std::optional<std::string> piece_size;

  std::string to = "-";
  bool compress = false;
  std::optional<std::string> file_size;
  std::optional<std::string> file_age;
  std::optional<std::string> retain;
  std::optional<std::string> exec;
  std::optional<std::string> state;
  std::vector<std::string> headers;
  std::optional<std::string> webhook_secret;
  std::optional<std::string> batch_records;
  std::optional<std::string> batch_bytes;
  std::vector<std::string> kafka_properties;
  std::optional<std::string> kafka_file;
};

// A leading ~ or ~USER is that home folder.
std::string with_home_folder(const std::string& path);

uint64_t size_from(std::string_view flag, std::string_view typed);

// Throws an Error of the kind kUsage.
Settings settings_from(const Arguments& arguments);

}  // namespace wal2json::command
