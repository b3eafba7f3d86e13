#include "reader/server/plugin_options.h"

#include <map>

#include "reader/base/json.h"
#include "wal2json/options/list_reader.h"
#include "wal2json/options/option_table.h"
#include "wal2json/options/setting.h"

namespace wal2json::reader {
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

int format_version_in(const PluginOptions& options) {
  int version = 1;
  for (const auto& [name, value] : options.pairs) {
    if (name == "format-version") version = static_cast<int>(parse_number(value).value_or(1));
  }
  return version;
}

// The defaults that apply, and then the pairs.
std::vector<Argument> arguments_in_force(const PluginOptions& options) {
  const int version = format_version_in(options);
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

Fault usage_fault(const Notice& notice) {
  std::string message = notice.message;
  if (!notice.detail.empty()) add_item(message, notice.detail, "\n  ");
  return {Fault::kUsage, message, notice.hint};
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

// Formats 1 and 2 are not converted, and all of LATIN1 has a form in UTF-8.
PluginOptions PluginOptions::for_encoding_of(const Connection& connection) const {
  const std::string stored = connection.parameter("server_encoding");
  const bool conversion_may_fail = stored != "UTF8" && stored != "LATIN1" &&
                                   connection.parameter("client_encoding") == "UTF8" &&
                                   format_version_in(*this) >= 3;
  return connection.needs_utf8_checked() || conversion_may_fail ? with("utf8-only", "on") : *this;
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
  throw usage_fault(error.notice);
}

std::string PluginOptions::variadic(const Connection& connection) const {
  std::string words;
  for (const auto& [name, value] : for_encoding_of(connection).pairs) {
    add_item(words, connection.literal(name));
    add_item(words, connection.literal(value));
  }
  return concat("VARIADIC ARRAY[", words, "]::pg_catalog.text[]");
}

std::string PluginOptions::set_defaults(const Connection& connection, Scope scope) const {
  return concat("SELECT pg_catalog.set_config('wal2json.options', ", connection.literal(defaults),
                scope == Scope::kQuery ? ", true);" : ", false);");
}

std::string read_server_defaults(Connection& sql) {
  return sql.query("SELECT pg_catalog.current_setting('wal2json.options', true) AS text")
      .text(0, "text");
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
    if (!warnings.empty()) throw usage_fault(warnings.front());
    refuse_unlikely_entries(argument);
  }
} catch (const OptionError& error) {
  throw usage_fault(error.notice);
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

void rethrow_blaming_options(const ServerFault& fault) {
  const std::string_view message = fault.what();
  const bool plugin_lacks_it = std::ranges::any_of(option_table(), [&](const OptionSpec& spec) {
    return message.starts_with(concat("option ", in_quotes(spec.name), " = "));
  });
  if (plugin_lacks_it) {
    throw Fault(Fault::kLasting,
                concat("the server's plugin is older than this command: ", message),
                "Install wal2json " WAL2JSON_VERSION " on the server. That needs no restart.");
  }
  const bool is_bad_option = fault.sqlstate == "22023" || fault.sqlstate == "42602";
  throw Fault(is_bad_option ? Fault::kUsage : fault.kind, fault.what(), fault.hint);
}

}  // namespace wal2json::reader
