#include "wal2json/options/value_parsers.h"

#include "wal2json/options/quantities.h"
#include "wal2json/text.h"

namespace wal2json {
namespace {

OptionError invalid(const Argument& argument, std::string hint) {
  return unparsable(OptionError::Kind::kInvalidValue, argument, argument.value.value_or(""), "",
                    std::move(hint));
}

OptionError unsupported_format(int version, int bound, std::string_view direction) {
  return {OptionError::Kind::kNotSupported,
          {.message = "client sent format_version=" + std::to_string(version) +
                      " but we only support format " + std::to_string(bound) + " or " +
                      std::string(direction)}};
}

}  // namespace

std::string in_quotes(std::string_view text) {
  return std::string(1, '"').append(text).append(1, '"');
}

OptionError unparsable(OptionError::Kind kind, const Argument& argument, std::string_view value,
                       std::string detail, std::string hint) {
  return {kind,
          {.message = "could not parse value " + in_quotes(value) + " for parameter " +
                      in_quotes(argument.name),
           .detail = std::move(detail),
           .hint = std::move(hint)}};
}

bool parse_boolean(const Argument& argument, const ServerSyntax& syntax) {
  if (!argument.value) return true;
  if (const auto value = syntax.boolean(std::string(trim(*argument.value)).c_str())) return *value;
  throw invalid(argument, "Use on or off.");
}

size_t parse_size(const Argument& argument) {
  const std::string text = argument.value.value_or("");
  if (equal_ignoring_case(trim(text), "off")) return 0;
  if (const auto size = parse_bytes(text); size && *size <= kLargestSize) return *size;
  throw invalid(argument, "Give a size of at most 1GB, such as 65536, 64kB or 64MB. 0 is off.");
}

int parse_format_version(const Argument& argument, const ServerSyntax& syntax) {
  const auto version = argument.value ? syntax.integer(argument.value->c_str()) : 2;
  if (!version) throw invalid(argument, "Use 1, 2 or 3.");
  if (*version > kNewestFormat) throw unsupported_format(*version, kNewestFormat, "lower");
  if (*version < 1) throw unsupported_format(*version, 1, "higher");
  return *version;
}

MissingIdentity parse_missing_identity(const Argument& argument) {
  const std::string word(trim(argument.value.value_or("")));
  if (equal_ignoring_case(word, "warn")) return MissingIdentity::kWarn;
  if (equal_ignoring_case(word, "error")) return MissingIdentity::kError;
  if (equal_ignoring_case(word, "emit")) return MissingIdentity::kEmit;
  throw invalid(argument, "Use warn, error or emit.");
}

}  // namespace wal2json
