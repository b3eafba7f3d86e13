#include "wal2json/options/options.h"

#include <algorithm>
#include <numeric>

#include "wal2json/options/option_table.h"
#include "wal2json/options/setting.h"
#include "wal2json/options/value_parsers.h"
#include "wal2json/text.h"

namespace wal2json {
namespace {

size_t edit_distance(std::string_view typed, std::string_view name) {
  std::vector<size_t> row(name.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : typed) {
    size_t diagonal = row[0]++;
    for (size_t index = 1; index < row.size(); ++index) {
      const size_t replaced = diagonal + (to_lower(letter) == name[index - 1] ? 0 : 1);
      diagonal = row[index];
      row[index] = std::min({replaced, row[index] + 1, row[index - 1] + 1});
    }
  }
  return row.back();
}

const OptionSpec& spec_of(const Argument& argument) {
  const auto table = option_table();
  const auto spec = std::ranges::find(table, argument.name, &OptionSpec::name);
  if (spec != table.end()) return *spec;

  constexpr size_t kLongerThanAnyName = 64;
  const auto typed = std::string_view(argument.name).substr(0, kLongerThanAnyName);
  const OptionSpec nearest = std::ranges::min(
      table, {}, [&](const OptionSpec& spec) { return edit_distance(typed, spec.name); });
  throw OptionError(OptionError::Kind::kInvalidValue,
                    {.message = "option " + in_quotes(argument.name) + " = " +
                                in_quotes(argument.value.value_or("(null)")) + " is unknown",
                     .hint = "The nearest option is " + in_quotes(nearest.name) + "."});
}

// The whole setting is checked, so that a mistake shows whichever client comes first.
std::vector<Argument> read_setting(std::string_view setting, const ServerSyntax& syntax) {
  try {
    std::vector<Argument> defaults = split_setting(setting);
    Options discarded;
    for (const Argument& argument : defaults) spec_of(argument).apply(discarded, argument, syntax);
    return defaults;
  } catch (OptionError& error) {
    error.notice.from_setting = true;
    throw;
  }
}

// A bad version is passed over here, and reported in its turn among the other arguments.
int last_format_version(std::span<const Argument> arguments, int version,
                        const ServerSyntax& syntax) {
  for (const Argument& argument : arguments) {
    try {
      if (argument.name == "format-version") version = parse_format_version(argument, syntax);
    } catch (const OptionError&) {
      break;
    }
  }
  return version;
}

Options defaults_of_format(int version) {
  Options options;
  options.format_version = version;
  options.include_truncate = options.include_null_keys = version >= 2;
  if (version >= 3) {
    options.include_empty_transaction = false;
    options.fill_unchanged_toast = true;
    options.missing_identity = MissingIdentity::kEmit;
  }
  return options;
}

void apply_defaults(Options& options, std::span<const Argument> defaults,
                    std::span<const Argument> arguments, const ServerSyntax& syntax) {
  StringSet given;
  for (const Argument& argument : arguments) given.insert(argument.name);
  for (const Argument& argument : defaults) {
    const OptionSpec& spec = spec_of(argument);
    if (spec.accepted_by(options.format_version) && !given.contains(argument.name)) {
      spec.apply(options, argument, syntax);
    }
  }
  for (Notice& warning : options.warnings) warning.from_setting = true;
}

void apply_argument(Options& options, const Argument& argument, const ServerSyntax& syntax) {
  const OptionSpec& spec = spec_of(argument);
  if (!spec.accepted_by(options.format_version)) {
    throw OptionError(OptionError::Kind::kInvalidValue,
                      {.message = "option " + in_quotes(spec.name) + " does not apply to format " +
                                  std::to_string(options.format_version),
                       .hint = std::string(spec.alternative)});
  }
  spec.apply(options, argument, syntax);
}

}  // namespace

Options parse_options(std::span<const Argument> arguments, std::string_view setting,
                      const ServerSyntax& syntax) {
  const std::vector<Argument> defaults = read_setting(setting, syntax);
  Options options = defaults_of_format(
      last_format_version(arguments, last_format_version(defaults, 1, syntax), syntax));
  options.filters.character_length = syntax.character_length;
  apply_defaults(options, defaults, arguments, syntax);
  for (const Argument& argument : arguments) apply_argument(options, argument, syntax);
  return options;
}

}  // namespace wal2json
