#include "command/app/arguments.h"

#include <arpa/inet.h>
#include <pwd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "command/app/call_arguments.h"
#include "command/base/process.h"
#include "command/store/files.h"
#include "wal2json/options/quantities.h"

namespace wal2json::command {
namespace {

using Pair = std::pair<std::string, std::string>;

constexpr size_t kFewestRestoreJobs = 2;

[[noreturn]] void refuse(const std::string& message, std::string_view hint = "") {
  throw Error(Error::kUsage, message, std::string(hint));
}

bool has_only(std::string_view text, std::string_view also) {
  return !text.empty() && std::ranges::all_of(text, [&](char byte) {
    return is_digit(byte) || (to_lower(byte) >= 'a' && to_lower(byte) <= 'z') ||
           also.find(byte) != std::string_view::npos;
  });
}

std::optional<Pair> split_at_equals_sign(std::string_view text) {
  const size_t sign = text.find('=');
  if (sign == std::string_view::npos) return std::nullopt;
  return Pair(trim(text.substr(0, sign)), trim(text.substr(sign + 1)));
}

// Whether it starts like HOST:PORT, a list of those, USER:PASSWORD@HOST, an IP address, or a scheme
// that lacks its colon or a slash.
bool looks_like_address(std::string_view text) {
  const std::string head(text.substr(0, text.find('/')));
  const size_t colon = head.rfind(':');
  in_addr ip_address{};
  const bool has_port = colon != head.npos && parse_number(head.substr(colon + 1));
  const bool has_password = head.find('@', head.find(':')) != head.npos;
  const bool lacks_colon = text.substr(head.size()).starts_with("//") && !path_exists(head);
  return has_password || text.starts_with("localhost/") ||
         inet_pton(AF_INET, head.c_str(), &ip_address) == 1 ||
         (has_only(head, ".-_:,[] ") && (has_port || head.ends_with(':') || lacks_colon));
}

// It would otherwise become the name of a folder, password and all.
bool looks_like_conninfo(std::string_view text) {
  const std::string first = lower_case(trim(text.substr(0, text.find('='))));
  return text.find('=') != std::string_view::npos && !path_exists(std::string(text)) &&
         std::ranges::count(
             std::array{"host", "hostaddr", "port", "dbname", "user", "password", "service"},
             first) > 0;
}

std::string slot_name(std::string_view typed) {
  constexpr size_t kLongestName = 63;
  const std::string_view name = trim(typed);
  if (has_only(name, "_") && name == lower_case(name) && name.size() <= kLongestName) {
    return std::string(name);
  }
  refuse(fmt::format("{} cannot be the name of a slot", in_quotes(typed)),
         "Use up to 63 lower-case letters, digits and underscores.");
}

std::string plugin_named(std::string_view typed) {
  std::string name = lower_case(trim(typed));
  if (name == "wal2json" || name == "pgoutput") return name;
  refuse(fmt::format("there is no plugin {}", in_quotes(typed)), "Use wal2json or pgoutput.");
}

// As the plugin reads its own.
std::string read_hash_key(const std::string& path) {
  constexpr size_t kLargestKey = size_t{64} << 10;
  std::ifstream file(path, std::ios::binary);
  std::string key(kLargestKey + 1, '\0');
  key.resize(file.read(key.data(), std::ssize(key)).gcount());
  if (key.size() > kLargestKey) refuse(fmt::format("{} is larger than 64 kB", in_quotes(path)));
  if (!file.eof())
    refuse(fmt::format("could not read {}: {}", in_quotes(path), std::strerror(errno)));
  if (key.ends_with('\n')) key.resize(key.size() - (key.ends_with("\r\n") ? 2 : 1));
  if (key.empty()) refuse(fmt::format("{} is empty", in_quotes(path)));
  return key;
}

const Format& format_named(std::string_view name) {
  std::string names;
  for (const Format& format : formats()) {
    if (equal_ignoring_case(trim(name), format.name)) return format;
    add_item(names, format.name, ", ");
  }
  refuse(fmt::format("there is no format {}", in_quotes(name)),
         fmt::format("Use one of: {}.", names));
}

// As in pg_recvlogical, a name with no value turns the option on. A value keeps its white space,
// since a list may end in a space that a backslash has made plain.
Pair option_from(std::string_view text) {
  const size_t sign = text.find('=');
  const std::string name = lower_case(trim(text.substr(0, sign)));
  if (name.empty()) refuse("an option has no name", "Write -o NAME=VALUE.");
  if (sign != std::string_view::npos) return {name, std::string(text.substr(sign + 1))};
  return {name, name == "format-version" ? "2" : "on"};
}

// The plugin, like the original wal2json, would keep only the last add-tables.
PluginOptions with_added_tables_joined(const PluginOptions& options) {
  std::string tables;
  for (const auto& [name, value] : options.pairs) {
    if (name == "add-tables" && !trim(value).empty()) add_item(tables, value);
  }
  return options.has("add-tables") ? options.with("add-tables", tables) : options;
}

// Presets are passed even where they are the plugin's defaults, as wal2json.options may set others.
PluginOptions with_presets(PluginOptions options, const Format& format) {
  for (const Preset& preset : format.presets) {
    if (!options.has(preset.name)) {
      options.pairs.emplace_back(preset.name, preset.value);
    } else if (!preset.why_fixed.empty() &&
               options.is_on(preset.name) != parse_boolean(preset.value)) {
      refuse(fmt::format("option {} must be {}", in_quotes(preset.name), preset.value),
             preset.why_fixed);
    }
  }
  return options;
}

// Empty if the destination has none.
std::string scheme_of(const Arguments& arguments) {
  const std::string_view to = trim(arguments.to);
  const size_t colon = to.find(':');
  const std::string scheme = lower_case(to.substr(0, colon));
  const bool is_ours =
      scheme == "kafka" || scheme == "s3" || scheme == "postgresql" || scheme == "postgres";
  return colon != to.npos && (is_ours || to.substr(colon).starts_with("://")) ? scheme : "";
}

bool is_to_postgres(const Arguments& arguments) {
  return scheme_of(arguments) == "postgresql" || scheme_of(arguments) == "postgres";
}

bool is_to_url(const Arguments& arguments) {
  return scheme_of(arguments) == "http" || scheme_of(arguments) == "https";
}

// Ids are made of positions, and no document of format 1 may have a whole large transaction.
PluginOptions with_presets_of_calls(const PluginOptions& options, const Format& format) {
  constexpr std::string_view kForIds = "Each record's id is made of it.";
  const std::array presets{Preset{"include-lsn", "on", kForIds},
                           format.version == 1 ? Preset{"split-size", "256kB"}
                                               : Preset{"include-change-id", "on", kForIds}};
  return with_presets(options, {.presets = presets});
}

const Format& format_for_postgres(const Format& typed) {
  if (&typed != &formats().front()) {
    refuse(fmt::format("format {} cannot be written to PostgreSQL", typed.name),
           "Leave --format out.");
  }
  return format_for_tables();
}

void read_options(const Arguments& arguments, Settings& settings) {
  std::optional<std::string> version;
  for (const std::string& text : arguments.options) {
    Pair option = option_from(text);
    if (option.first == "withheld-names") refuse("the command sets withheld-names by itself");
    if (option.first == "format-version") {
      version = trim(option.second);
    } else {
      settings.typed_options.pairs.push_back(std::move(option));
    }
  }
  const std::string fallback = version.value_or(std::string(formats().front().name));
  const Format& typed = format_named(arguments.format.value_or(fallback));
  const Format& format = is_to_postgres(arguments) ? format_for_postgres(typed) : typed;
  if (format.make_encoding == nullptr && settings.typed_options.has("max-value-size")) {
    refuse("max-value-size would leave values out of the target's rows",
           "To leave a whole column out, use -o filter-columns.");
  }
  if (version && *version != fmt::to_string(format.version)) {
    refuse(fmt::format("-o format-version={} contradicts --format {}", *version, format.name));
  }
  settings.format = &format;
  if (settings.sends_truncates && !format.name.starts_with("debezium")) {
    refuse("--truncates is for the formats debezium and debezium-plain");
  }
  settings.typed_options.pairs.emplace_back("format-version", fmt::to_string(format.version));
  settings.options = with_presets(with_added_tables_joined(settings.typed_options), format);
  if (arguments.exec || is_to_url(arguments))
    settings.options = with_presets_of_calls(settings.options, format);
}

std::string folder_from(const std::string& typed) {
  const bool is_in_use = path_exists(typed + "/.wal2json");
  if (looks_like_address(typed) && !is_in_use) {
    refuse("--to looks like an address, but has no scheme that the command knows",
           "Start it with postgresql://, kafka://, s3:// or https://, and for a folder of that "
           "name with ./");
  }
  if (typed.starts_with('~') && is_in_use) {
    refuse(fmt::format("--to could mean a home folder, or the destination in {}",
                       in_quotes("./" + typed)),
           "Write ./ before it to go on there, or move that folder to where you meant it to be.");
  }
  std::string path = with_home_folder(typed);
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

Milliseconds duration_from(std::string_view flag, std::string_view typed) {
  constexpr Milliseconds kForEver = std::chrono::years(30);
  const Milliseconds duration = std::min(parse_duration(typed).value_or(0ms), kForEver);
  if (duration == 0ms) {
    refuse(fmt::format("could not read {} {}", flag, in_quotes(typed)),
           "Give seconds, or a number with ms, s, min, h or d.");
  }
  return duration;
}

// Takes what follows the scheme. A client would resolve the dots, and so write somewhere else.
std::string s3_location_from(std::string_view location) {
  while (location.ends_with('/')) location.remove_suffix(1);
  const std::string path = fmt::format("{}/", location);
  const auto has = [&](const char* part) { return path.find(part) != std::string::npos; };
  if (!has_only(path.substr(0, path.find('/')), ".-_") || has("//") || has("/./") || has("/../")) {
    refuse("could not read the address in S3",
           "Write s3://BUCKET/PREFIX. The server's address goes in AWS_ENDPOINT_URL.");
  }
  return fmt::format("s3://{}", location);
}

void read_files(const Arguments& arguments, std::string location, Settings& settings) {
  DirectorySettings files{.path = std::move(location), .compress = arguments.compress};
  if (arguments.file_size) files.file_size = size_from("--file-size", *arguments.file_size);
  if (arguments.file_age) files.file_age = duration_from("--file-age", *arguments.file_age);
  settings.destination = files;
  if (settings.format->name != "delta") return;
  if (files.compress)
    refuse("--compress is for files of JSON", "Parquet files are always compressed.");
  DeltaSettings delta{files.path, files.file_size, files.file_age};
  if (arguments.retain) delta.retention = duration_from("--retain", *arguments.retain);
  settings.destination = delta;
  settings.engine.takes_snapshots = true;
}

std::vector<Pair> read_properties(const std::string& path) {
  std::ifstream file(path);
  std::vector<Pair> properties;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    if (number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const std::optional<Pair> property = split_at_equals_sign(line);
    if (!property) refuse(fmt::format("line {} of {} is not NAME=VALUE", number, in_quotes(path)));
    properties.push_back(*property);
  }
  if (!file.eof())
    refuse(fmt::format("could not read {}: {}", in_quotes(path), std::strerror(errno)));
  return properties;
}

KafkaSettings kafka_from(const Arguments& arguments, std::string_view location) {
  constexpr size_t kLongestPrefix = 200;
  while (location.ends_with('/')) location.remove_suffix(1);
  const size_t slash = std::min(location.find('/'), location.size());
  KafkaSettings kafka{std::string(location.substr(0, slash)),
                      std::string(location.substr(std::min(slash + 1, location.size())))};
  if (!has_only(kafka.brokers, ".-_:,[] ") || !has_only(kafka.prefix, ".-_") ||
      kafka.prefix.size() > kLongestPrefix) {
    refuse("could not read the Kafka address",
           "Write kafka://HOST:PORT[,HOST:PORT]/PREFIX, where the prefix has up to 200 letters, "
           "digits, dots, hyphens and underscores. Credentials go in -X or --kafka-config.");
  }
  if (arguments.kafka_file) {
    kafka.properties = read_properties(with_home_folder(*arguments.kafka_file));
  }
  for (const std::string& text : arguments.kafka_properties) {
    const std::optional<Pair> property = split_at_equals_sign(text);
    if (!property) refuse("a value of -X is not NAME=VALUE");
    kafka.properties.push_back(*property);
  }
  return kafka;
}

// libpq takes only a scheme in lower case.
void read_target(std::string_view location, Settings& settings) {
  const std::string uri = fmt::format("postgresql://{}", location);
  Connection::check_string(uri);
  settings.address.keeps_stored_values = true;
  settings.destination =
      PostgresSettings{.uri = uri,
                       .source = settings.address,
                       .slot = settings.slot,
                       .brings_whole_schema = settings.has_whole_schema,
                       .jobs = std::max<size_t>(settings.engine.copies.jobs, kFewestRestoreJobs)};
}

void read_call_flags(const Arguments& arguments, Settings& settings) {
  const bool is_to_output = trim(arguments.to) == "-";
  if (arguments.exec && !is_to_output) refuse("--exec and --to are two destinations", "Give one.");
  const bool is_call = arguments.exec || is_to_url(arguments);
  if (!is_to_url(arguments) && (!arguments.headers.empty() || arguments.webhook_secret))
    refuse("--header and --webhook-secret are for a URL");
  if (!is_call && (arguments.batch_records || arguments.batch_bytes))
    refuse("--batch-records and --batch-bytes are for a URL or --exec");
  if (is_call) settings.destination = call_from(arguments);
  if (!arguments.state) return;
  if (!is_call && !is_to_output)
    refuse("--state is for a URL, --exec or standard output",
           "The other destinations keep their own.");
  if (trim(*arguments.state).empty() || arguments.state->find("://") != std::string::npos)
    refuse("--state must be a folder");
  settings.state = folder_from(*arguments.state);
}

void read_destination(const Arguments& arguments, Settings& settings) {
  const std::string_view to = trim(arguments.to);
  const std::string scheme = scheme_of(arguments);
  const std::string_view rest = to.substr(scheme.size());
  const bool is_url = !scheme.empty();
  const bool is_kafka = scheme == "kafka";
  const bool is_s3 = scheme == "s3";
  const bool is_known = is_kafka || is_s3 || is_to_url(arguments) || is_to_postgres(arguments);
  if (to.empty() || (is_url && (!is_known || !rest.starts_with("://"))) ||
      looks_like_conninfo(to)) {
    refuse("--to is not a destination",
           "Give -, a directory, s3://BUCKET/PREFIX, https://HOST/PATH, kafka://BROKERS/PREFIX or "
           "postgresql://HOST/DATABASE.");
  }
  const bool has_files = is_s3 || (!is_url && to != "-");
  if (settings.format->name == "delta" && !has_files) {
    refuse("format delta needs a folder or S3", "Add --to DIRECTORY, or --to s3://BUCKET/PREFIX.");
  }
  if (arguments.retain && settings.format->name != "delta")
    refuse("--retain is for --format delta");
  if (is_to_postgres(arguments)) {
    read_target(rest.substr(3), settings);
  } else if (settings.has_whole_schema) {
    refuse("--whole-schema is for PostgreSQL", "Add --to postgresql://HOST/DATABASE.");
  } else if (is_kafka) {
    KafkaSettings kafka = kafka_from(arguments, rest.substr(3));
    kafka.allows_compaction = !settings.format->is_verbatim;
    kafka.needs_one_partition = settings.sends_truncates;
    settings.destination = std::move(kafka);
    if (!settings.format->suits_topics) {
      refuse(fmt::format("format {} cannot be written to Kafka", settings.format->name),
             "It does not describe tables and their keys. Use format 3.");
    }
  } else if (has_files) {
    read_files(arguments, is_s3 ? s3_location_from(rest.substr(3)) : folder_from(arguments.to),
               settings);
  }
  if (!has_files && (arguments.compress || arguments.file_size || arguments.file_age)) {
    refuse("--compress, --file-size and --file-age are for a directory",
           is_kafka ? "For Kafka there is -X compression.type=zstd." : "Add --to DIRECTORY.");
  }
  if (!is_kafka && (arguments.kafka_file || !arguments.kafka_properties.empty())) {
    refuse("-X and --kafka-config are for Kafka", "Add --to kafka://BROKERS/PREFIX.");
  }
}

// A piece is read at full speed, so under a low rate it is small.
void read_copy_settings(const Arguments& arguments, CopySettings& copies) {
  constexpr uint64_t kFewestPiecesASecond = 4;
  if (arguments.piece_size) copies.piece_size = size_from("--piece-size", *arguments.piece_size);
  if (!arguments.copy_rate) return;
  std::string_view rate = trim(*arguments.copy_rate);
  if (lower_case(rate).ends_with("/s")) rate.remove_suffix(2);
  copies.rate = size_from("--copy-rate", rate);
  copies.piece_size =
      std::clamp<uint64_t>(copies.rate / kFewestPiecesASecond, 1, copies.piece_size);
}

// The metrics name tables, so a port alone is not opened to other machines.
std::string metrics_address(std::string_view typed) {
  const std::string_view text = trim(typed);
  const size_t port_start = text.rfind(':') + 1;
  const auto port = parse_number(text.substr(port_start));
  const std::string host = lower_case(text.substr(0, port_start));
  if (!port || *port == 0 || *port > UINT16_MAX || (!host.empty() && !has_only(host, ".-:[]"))) {
    refuse(fmt::format("could not read --metrics {}", in_quotes(typed)), "Give PORT or HOST:PORT.");
  }
  if (host.empty() || host == "localhost:") return fmt::format("127.0.0.1:{}", *port);
  return fmt::format("{}{}", host == ":" ? "0.0.0.0:" : host, *port);
}

}  // namespace

uint64_t size_from(std::string_view flag, std::string_view typed) {
  const uint64_t size = parse_bytes(typed).value_or(0);
  if (size == 0) {
    refuse(fmt::format("could not read {} {}", flag, in_quotes(typed)),
           "Give bytes, or a number with kB, MB or GB.");
  }
  return size;
}

// A shell leaves the tilde alone in --to=~/out, and so does systemd.
std::string with_home_folder(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::string name = path.substr(1, path.find('/') - 1);
  const passwd* user = name.empty() ? getpwuid(getuid()) : getpwnam(name.c_str());
  const char* home = name.empty() ? std::getenv("HOME") : nullptr;
  if (home == nullptr && user != nullptr) home = user->pw_dir;
  if (home == nullptr) {
    refuse(fmt::format("there is no home folder ~{}", name),
           "For a folder of that name, put ./ before it.");
  }
  return home + path.substr(1 + name.size());
}

Settings settings_from(const Arguments& arguments) {
  Settings settings = arguments.settings;
  if (arguments.slot) settings.slot = slot_name(*arguments.slot);
  if (arguments.plugin) settings.plugin = plugin_named(*arguments.plugin);
  if (arguments.hash_key_file)
    settings.hash_key = read_hash_key(with_home_folder(*arguments.hash_key_file));
  read_options(arguments, settings);
  read_destination(arguments, settings);
  read_call_flags(arguments, settings);
  read_copy_settings(arguments, settings.engine.copies);
  if (arguments.metrics) settings.metrics_address = metrics_address(*arguments.metrics);
  if (arguments.until) {
    settings.engine.until_now = equal_ignoring_case(trim(*arguments.until), "now");
    settings.engine.until = parse_lsn(trim(*arguments.until));
    if (!settings.engine.until_now && !settings.engine.until) {
      refuse(fmt::format("could not read --until {}", in_quotes(*arguments.until)),
             "Give now, or a WAL position such as 0/16B3748.");
    }
  }
  return settings;
}

}  // namespace wal2json::command
