#pragma once

// The plugin's options. One list goes to the stream, the snapshots and the check, together with one
// reading of the server's defaults, so that they all speak of the same tables and columns.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "reader/server/connection.h"
#include "wal2json/options/options.h"

namespace wal2json::reader {

enum class Scope : uint8_t { kSession, kQuery };

struct PluginOptions {
  std::vector<std::pair<std::string, std::string>> pairs;
  std::string defaults;  // the text of wal2json.options

  bool operator==(const PluginOptions&) const = default;

  bool has(std::string_view name) const;
  bool is_on(std::string_view name) const;

  // A copy in which the option has that value, and no other.
  PluginOptions with(std::string_view name, std::string_view value) const;

  // With what the plugin must be told of that connection's encoding.
  PluginOptions for_encoding_of(const Connection& connection) const;

  // The pairs that `wanted` picks by name, as one text that does not depend on their order.
  std::string text(bool (*wanted)(std::string_view name)) const;

  // What the plugin makes of them. Options that only a later plugin knows are passed over.
  Options parsed() const;

  // As the last argument of a function.
  std::string variadic(const Connection& connection) const;

  // A statement that puts `defaults` in force, whatever the setting has become since it was read.
  std::string set_defaults(const Connection& connection, Scope scope = Scope::kQuery) const;
};

std::string read_server_defaults(Connection& sql);

// Whether they leave out or hash a table or a column by its name.
bool withholds_by_name(const Options& options);

// The plugin only warns of an entry that cannot mean what was intended. Where that entry is to
// keep something out, this throws.
void refuse_malformed_exclusions(const PluginOptions& options);

// As the server reads a Boolean.
std::optional<bool> parse_boolean(std::string_view text);

// Gives an error about an option the exit status of a wrong command line.
[[noreturn]] void rethrow_blaming_options(const ServerFault& fault);

}  // namespace wal2json::reader
