#pragma once

// The plugin's options. One list goes to the stream, the snapshots and the check, together with one
// reading of the server's defaults, so that they all speak of the same tables and columns.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "command/base/text.h"
#include "wal2json/options/options.h"

namespace wal2json::command {

struct PluginOptions {
  std::vector<std::pair<std::string, std::string>> pairs;
  std::string defaults;  // the text of wal2json.options

  bool operator==(const PluginOptions&) const = default;

  bool has(std::string_view name) const;
  bool is_on(std::string_view name) const;

  // A copy in which the option has that value, and no other.
  PluginOptions with(std::string_view name, std::string_view value) const;

  // A copy with those defaults. The plugin would let an option replace a default of the same name,
  // so the defaults that keep something out are added to such pairs.
  PluginOptions with_defaults(std::string text) const;

  int format_version() const;

  // The pairs that `wanted` picks by name, as one text that does not depend on their order.
  std::string text(bool (*wanted)(std::string_view name)) const;

  // What the plugin makes of them. Options that only a later plugin knows are passed over.
  Options parsed() const;

  // The same, where no plugin will judge them: an option that is not known is an error.
  Options parsed_strictly() const;
};

// Whether an option withholds something, so that a second one of that name must add to it.
bool keeps_data_out(std::string_view option);

// Whether they leave out or hash a table or a column by its name.
bool withholds_by_name(const Options& options);

// The plugin only warns of an entry that cannot mean what was intended. Where that entry is to
// keep something out, this throws.
void refuse_malformed_exclusions(const PluginOptions& options);

// As the server reads a Boolean.
std::optional<bool> parse_boolean(std::string_view text);

}  // namespace wal2json::command
