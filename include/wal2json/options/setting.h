#pragma once

// The syntax of wal2json.options. Whatever a client may send as an option can also be written
// there.

#include <string_view>
#include <vector>

#include "wal2json/options/options.h"

namespace wal2json {

// Splits the text of wal2json.options into its `name` and `name=value` items, which have white
// space between them. Throws OptionError.
std::vector<Argument> split_setting(std::string_view setting);

}  // namespace wal2json
