#include "wal2json/options/options.h"

#include <algorithm>
#include <tuple>

#include "wal2json/edit_distance.h"
#include "wal2json/options/option_table.h"
#include "wal2json/options/setting.h"
#include "wal2json/options/value_parsers.h"
#include "wal2json/text.h"

namespace wal2json {
namespace {

// Counts the bytes of those words of an option's name that the user typed. The word "include" does
// not count, since most names have it.
size_t words_in_common(std::string_view typed, std::string_view name) {
  size_t bytes = 0;
  for (size_t start = 0; start < name.size();) {
    const std::string_view word = name.substr(start, name.find('-', start) - start);
    if (word != "include" && !std::ranges::search(typed, word, {}, to_lower).empty()) {
      bytes += word.size();
    }
    start += word.size() + 1;
  }
  return bytes;
}

// Finds the option that was probably meant. A typing mistake is only a few edits away from it.
// Failing that, the name was guessed, and the option with the most words in common wins.
std::string_view nearest_option(std::string_view typed) {
  constexpr size_t kLongerThanAnyName = 64;
  constexpr size_t kSlip = 2;
  std::string tidied(trim(typed.substr(0, kLongerThanAnyName)));
  std::ranges::replace(tidied, '_', '-');
  return std::ranges::min(option_table(), {},
                          [&](const OptionSpec& spec) {
                            const size_t distance = edit_distance(tidied, spec.name);
                            return std::tuple(
                                std::min(distance, kSlip + 1),
                                kLongerThanAnyName - words_in_common(tidied, spec.name), distance);
                          })
      .name;
}

const OptionSpec& spec_of(const Argument& argument) {
  const auto table = option_table();
  const auto spec = std::ranges::find(table, argument.name, &OptionSpec::name);
  if (spec != table.end()) return *spec;
  throw OptionError(
      OptionError::Kind::kInvalidValue,
      {.message = "option " + in_quotes(argument.name) + " = " +
                  in_quotes(argument.value.value_or("(null)")) + " is unknown",
       .hint = "The nearest option is " + in_quotes(nearest_option(argument.name)) + "."});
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
    options.follows_schema = true;
    options.fill_unchanged_toast = true;
    options.missing_identity = MissingIdentity::kEmit;
    options.filters.guards_filtered_tables = true;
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

// Each of these needs a transaction's commit, which one in progress does not have yet.
std::string_view option_that_needs_commits(const Options& options) {
  if (options.include_schema_changes) return "include-schema-changes";
  if (options.include_change_id) return "include-change-id";
  return options.snapshots.tokens().empty() ? "" : "after-snapshot";
}

void refuse_conflicts(const Options& options) {
  if (options.include_schema_changes && !options.include_relations) {
    throw OptionError(OptionError::Kind::kInvalidValue,
                      {.message = "option \"include-schema-changes\" needs \"include-relations\"",
                       .detail = "A table's new shape is sent as an R record."});
  }
  const std::string_view name = option_that_needs_commits(options);
  if (name.empty() || (!options.stream_changes && !options.two_phase)) return;
  throw OptionError(OptionError::Kind::kNotSupported,
                    {.message = "option " + in_quotes(name) + " cannot be used with " +
                                in_quotes(options.stream_changes ? "stream-changes" : "two-phase"),
                     .detail = "It needs a transaction's commit before anything of it is sent."});
}

}  // namespace

bool sends_work_tables(const Options& options) {
  const Filters& filters = options.filters;
  const bool withholds_rows = filters.added_tables || !filters.filtered_tables.empty() ||
                              filters.publications || filters.actions != ActionSet::all() ||
                              options.only_local || filters.filtered_origins.any();
  return options.format_version < 3 && !filters.pins && !withholds_rows &&
         !filters.has_column_lists();
}

Options parse_options(std::span<const Argument> arguments, std::string_view setting,
                      const ServerSyntax& syntax) {
  const std::vector<Argument> defaults = read_setting(setting, syntax);
  Options options = defaults_of_format(
      last_format_version(arguments, last_format_version(defaults, 1, syntax), syntax));
  options.filters.character_length = syntax.character_length;
  apply_defaults(options, defaults, arguments, syntax);
  for (const Argument& argument : arguments) apply_argument(options, argument, syntax);
  refuse_conflicts(options);
  // The default gives way to the options with which include-schema-changes is refused.
  if (!options.include_relations || options.stream_changes || options.two_phase) {
    options.follows_schema = false;
  }
  return options;
}

}  // namespace wal2json
