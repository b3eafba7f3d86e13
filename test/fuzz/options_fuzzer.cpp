// The option parser and the reader of wal2json.options, each checked against the other.

#include <algorithm>
#include <charconv>
#include <tuple>

#include "fuzz.h"
#include "wal2json/options/option_table.h"
#include "wal2json/options/setting.h"
#include "wal2json/options/value_parsers.h"

namespace wal2json::fuzz {
namespace {

std::optional<bool> read_boolean(const char* text) {
  const std::string_view word = text;
  if (word == "on" || word == "1") return true;
  if (word == "off" || word == "0") return false;
  return std::nullopt;
}

std::optional<int> read_integer(const char* text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text, text + std::strlen(text), number);
  return error == std::errc() && *end == '\0' ? std::optional(number) : std::nullopt;
}

constexpr ServerSyntax kSyntax{read_boolean, read_integer, [](const char*) { return 1; }};

std::optional<Options> parse(std::span<const Argument> arguments, std::string_view setting) {
  try {
    Options options = parse_options(arguments, setting, kSyntax);
    REQUIRE(options.format_version >= 1 && options.format_version <= kNewestFormat);
    REQUIRE(options.split_size <= kLargestSize && options.batch_size <= kLargestSize);
    REQUIRE(options.split_size == 0 || options.format_version == 1);
    REQUIRE(!(options.two_phase || options.stream_changes) || options.format_version >= 3);
    for (const Notice& warning : options.warnings) {
      REQUIRE(warning.from_setting == arguments.empty());
    }
    return options;
  } catch (const OptionError& error) {
    REQUIRE(!error.notice.message.empty());
    REQUIRE(error.notice.from_setting == arguments.empty());
    return std::nullopt;
  }
}

// A field of each kind.
auto summary(const Options& options) {
  return std::tuple(options.format_version, options.include_lsn, options.include_types,
                    options.include_truncate, options.missing_identity, options.split_size,
                    options.batch_size, options.filters.publications,
                    options.filters.added_prefixes, options.filters.filtered_origins,
                    options.filters.selects_table("a", "b"), options.warnings.size());
}

std::string written_with_quotes(const std::vector<Argument>& arguments) {
  std::string setting;
  for (const auto& [name, value] : arguments) {
    setting += ' ' + name;
    if (!value) continue;
    setting += "='";
    for (const char byte : *value) setting.append(byte == '\'' ? 2 : 1, byte);
    setting += '\'';
  }
  return setting;
}

void check_quoting(const std::vector<Argument>& arguments) {
  const std::vector<Argument> again = split_setting(written_with_quotes(arguments));
  REQUIRE(std::ranges::equal(again, arguments, {}, &Argument::name, &Argument::name));
  REQUIRE(std::ranges::equal(again, arguments, {}, &Argument::value, &Argument::value));
}

}  // namespace

void check(std::string_view input) {
  const std::string_view setting = up_to_nul(input);
  const std::optional<Options> from_setting = parse({}, setting);
  std::vector<Argument> arguments;
  try {
    arguments = split_setting(setting);
  } catch (const OptionError&) {
    REQUIRE(!from_setting);
    return;
  }
  check_quoting(arguments);

  // Whatever a client may send means the same in the setting.
  if (const std::optional<Options> from_client = parse(arguments, "")) {
    REQUIRE(from_setting && summary(*from_setting) == summary(*from_client));
  }
}

}  // namespace wal2json::fuzz
