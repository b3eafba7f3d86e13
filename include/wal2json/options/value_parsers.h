#pragma once

// Reads the options that have a single value. Each parser throws OptionError if it cannot.

#include <cstddef>
#include <string>
#include <string_view>

#include "wal2json/options/options.h"

namespace wal2json {

inline constexpr size_t kLargestSize = size_t{1} << 30;

bool parse_boolean(const Argument& argument, const ServerSyntax& syntax);
size_t parse_size(const Argument& argument);
int parse_format_version(const Argument& argument, const ServerSyntax& syntax);
MissingIdentity parse_missing_identity(const Argument& argument);

// `text` in double quotes, for a message.
std::string in_quotes(std::string_view text);

// The wording that consumers know: could not parse value "..." for parameter "...".
OptionError unparsable(OptionError::Kind kind, const Argument& argument, std::string_view value,
                       std::string detail, std::string hint);

}  // namespace wal2json
