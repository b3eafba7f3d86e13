#include "command/model/plugin_options.h"

#include <map>

#include "command/base/error.h"
#include "command/base/json.h"
#include "wal2json/options/list_reader.h"
#include "wal2json/options/option_table.h"
#include "wal2json/options/setting.h"

namespace wal2json::command {
namespace {

constexpr ServerSyntax kSyntax{
    .boolean = [](const char* text) { return parse_boolean(text); },
    .integer = [](const char* text) -> std::optional<int> { return parse_number(trim(text)); },
    .character_length = [](const char*) { return 1; },
};

const OptionSpec* find_spec(std::string_view name) {
  const auto spec = std::ranges::find(option_table(), name, &OptionSpec::name);
  return spec != option_table().end() ? &*spec : nullptr;
}

// The defaults that apply, and then the pairs.
std::vector<Argument> arguments_in_force(const PluginOptions& options) {
  const int version = options.format_version();
  std::vector<Argument> arguments = split_setting(options.defaults);
  std::erase_if(arguments, [&](const Argument& item) {
    const OptionSpec* spec = find_spec(item.name);
    return spec == nullptr || !spec->accepted_by(version) || options.has(item.name);
  });
  for (const auto& [name, value] : options.pairs) {
    if (find_spec(name) != nullptr) arguments.push_back({name, value});
  }
  return arguments;
}

Error usage_error(const Notice& notice) {
  std::string message = notice.message;
  if (!notice.detail.empty()) add_item(message, notice.detail, "\n  ");
  return {Error::kUsage, message, notice.hint};
}

// These slips get no warning from the plugin, since a name can really be like that.
void refuse_unlikely_entries(const Argument& argument) {
  for (ListReader list(argument); list.next();) {
    if (argument.name == "filter-tables") {
      list.qualified_pattern(2);
      if (!list.has_extra_dot()) continue;
      throw list.malformed("has more than two names",
                           "Write schema.table, with double quotes around a name that has a dot.");
    }
    const std::string_view word = list.word();
    if (word.starts_with('"') || word.starts_with('\'')) {
      throw list.malformed("has a quote that would count as part of it", "Leave the quotes out.");
    }
  }
}

}  // namespace

bool PluginOptions::has(std::string_view name) const {
  return std::ranges::any_of(pairs, [&](const auto& pair) { return pair.first == name; });
}

bool PluginOptions::is_on(std::string_view name) const {
  bool last = false;
  for (const auto& [each, value] : pairs) {
    if (each == name) last = parse_boolean(value).value_or(false);
  }
  return last;
}

PluginOptions PluginOptions::with(std::string_view name, std::string_view value) const {
  PluginOptions copy = *this;
  std::erase_if(copy.pairs, [&](const auto& pair) { return pair.first == name; });
  copy.pairs.emplace_back(name, value);
  return copy;
}

PluginOptions PluginOptions::with_defaults(std::string text) const try {
  PluginOptions all{pairs, std::move(text)};
  for (const auto& [name, value] : split_setting(all.defaults)) {
    if (keeps_data_out(name) && value && has(name)) all.pairs.emplace_back(name, *value);
  }
  return all;
} catch (const OptionError& error) {
  throw Error(Error::kUsage, "in setting wal2json.options: " + error.notice.message,
              error.notice.hint);
}

int PluginOptions::format_version() const {
  int version = 1;
  for (const auto& [name, value] : pairs) {
    if (name == "format-version") version = static_cast<int>(parse_number(value).value_or(1));
  }
  return version;
}

std::string PluginOptions::text(bool (*wanted)(std::string_view name)) const {
  std::map<std::string, std::string> values;
  for (const auto& [name, value] : pairs) {
    if (wanted(name)) values[name] += json::quote(value);
  }
  std::string all;
  for (const auto& [name, value] : values) all += name + value;
  return all;
}

Options PluginOptions::parsed() const try {
  return parse_options(arguments_in_force(*this), "", kSyntax);
} catch (const OptionError& error) {
  throw usage_error(error.notice);
}

Options PluginOptions::parsed_strictly() const try {
  std::vector<Argument> arguments;
  arguments.reserve(pairs.size());
  for (const auto& [name, value] : pairs) arguments.push_back({name, value});
  return parse_options(arguments, defaults, kSyntax);
} catch (const OptionError& error) {
  throw usage_error(error.notice);
}

bool keeps_data_out(std::string_view option) {
  return option.starts_with("filter-") || option.ends_with("-columns");
}

bool withholds_by_name(const Options& options) {
  return options.filters.has_column_lists() || !options.filters.filtered_tables.empty();
}

void refuse_malformed_exclusions(const PluginOptions& options) try {
  ServerSyntax syntax = kSyntax;
  syntax.collects_short_entries = true;  // the server's check can say what was meant by those
  for (const Argument& argument : arguments_in_force(options)) {
    if (!argument.name.starts_with("filter-") || argument.name == "filter-columns") continue;
    const std::vector<Notice> warnings = parse_options({&argument, 1}, "", syntax).warnings;
    if (!warnings.empty()) throw usage_error(warnings.front());
    refuse_unlikely_entries(argument);
  }
} catch (const OptionError& error) {
  throw usage_error(error.notice);
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = lower_case(trim(text));
  const auto shortens = [&](std::string_view whole) {
    return !word.empty() && word != "o" && whole.starts_with(word);
  };
  if (shortens("on") || shortens("true") || shortens("yes") || word == "1") return true;
  if (shortens("off") || shortens("false") || shortens("no") || word == "0") return false;
  return std::nullopt;
}

}  // namespace wal2json::command
