// This is the only source that includes CLI11, which is slow to compile.

#include "command/app/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "command/app/arguments.h"
#include "command/app/config.h"

namespace wal2json::command {
namespace {

constexpr const char* kFooter =
    "Exit status: 0 done or stopped, 1 an error that someone must mend, 2 a wrong command line,\n"
    "3 a temporary error. See also: man wal2json";

// The help's headings.
constexpr const char* kSource = "The source";
constexpr const char* kFiles = "For a directory, S3 or a lake";
constexpr const char* kKafka = "For Kafka";
constexpr const char* kCalls = "For a URL or a program";
constexpr const char* kPostgres = "For a second database";

// Takes a std::string or a std::optional of one.
template <typename Text>
CLI::Option* add_text(CLI::App& command, const char* flags, const char* placeholder, Text& text,
                      const std::string& help) {
  const std::function<void(const std::string&)> keep = [&](const auto& value) { text = value; };
  return command.add_option_function(flags, keep, help)->type_name(placeholder)->take_last();
}

CLI::Option* add_list(CLI::App& command, const char* flags, std::vector<std::string>& list,
                      const char* help) {
  return command.add_option(flags, list, help)->type_name("NAME=VALUE")->allow_extra_args(false);
}

std::string format_names() {
  std::string names;
  for (const Format& format : formats()) add_item(names, format.name, "|");
  return names;
}

// Its long name, or for -X its short one.
std::string key_of_flag(const CLI::Option& flag) {
  return flag.get_lnames().empty() ? flag.get_snames().front() : flag.get_lnames().front();
}

// The part of a list's item before its equals sign or colon.
std::string name_in_item(std::string_view item) {
  return lower_case(trim(item.substr(0, item.find_first_of("=:"))));
}

class CommandLine {
 public:
  CommandLine()
      : program_("Streams a PostgreSQL database's rows and changes as JSON.", "wal2json") {
    program_.set_help_flag("-?,-h,--help", "Show this help");
    program_.set_version_flag("-V,--version", "wal2json " WAL2JSON_VERSION, "Show the version");
    program_.footer(kFooter)->allow_extras()->require_subcommand(0, 1);
    add_stream_flags(add_subcommand(
        "stream", "Write rows and changes to a pipe, files, a lake, Kafka, a URL or PostgreSQL"));
    add_whole_schema(add_subcommand("check", "Find mistakes in the options and the server's setup"),
                     "Check what that flag of stream needs");
    add_verify_flags(
        add_subcommand("verify", "Prove a second database or a lake equal to the source"));
    add_subcommand("status", "Show each slot's lag and state, and with --to each table's")
        .add_flag("--json", arguments_.settings.as_json, "Write JSON");
    add_subcommand("recopy", "Have tables copied again")
        .add_option("TABLE", arguments_.settings.tables, "A table of the destination's")
        ->type_name("");
    add_subcommand("drop", "Drop the slot of a pipeline that is no longer wanted");
  }

  // Gives false if it has shown the help or the version.
  bool parse(std::vector<std::string> words) try {
    std::ranges::reverse(words);
    program_.parse(words);
    refuse_stray_words();
    return true;
  } catch (const CLI::Success& request) {
    program_.exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    throw Error(Error::kUsage, error.what(), "Try \"wal2json --help\".");
  }

  // As words of a command line. Those that the user has also typed, and those of other subcommands,
  // are left out.
  std::vector<std::string> configured_words() const {
    std::vector<std::string> words;
    if (!config_) return words;
    for (const ConfiguredFlag& flag : read_config(with_home_folder(*config_), flag_kinds())) {
      const std::string spelled = (flag.name.size() == 1 ? "-" : "--") + flag.name;
      const CLI::Option* option = subcommand().get_option_no_throw(spelled);
      if (option == nullptr || is_overridden(*option, flag.value)) continue;
      if (kind_of_flag(*option) != FlagKind::kSwitch) {
        words.insert(words.end(), {spelled, flag.value});
      } else if (flag.value == "true") {
        words.push_back(spelled);
      }
    }
    return words;
  }

  bool has_flag(const std::string& flag) const { return subcommand().count(flag) > 0; }

  Invocation invocation(bool overrides_dbname) {
    arguments_.settings.address.overrides_dbname = overrides_dbname;
    arguments_.settings.engine.reconnects = !is_no_loop_;
    return {subcommand().get_name(), config_.has_value(), settings_from(arguments_)};
  }

 private:
  const CLI::App& subcommand() const { return *program_.get_subcommands().front(); }

  // The flags that are added from here on go under that heading.
  static void start_group(CLI::App& command, const char* heading) {
    command.option_defaults()->group(heading);
  }

  // Each has the flags that name a pipeline. In PostgreSQL's programs -h is the host, and -? is
  // help.
  CLI::App& add_subcommand(const char* name, const char* help) {
    CLI::App& command = *program_.add_subcommand(name, help);
    command.set_help_flag("-?,--help", "Show this help");
    add_text(command, "-c,--config", "FILE", config_, "A TOML file whose keys are the long flags");
    add_text(command, "--to", "DESTINATION", arguments_.to,
             "- for standard output (default), a directory, s3://BUCKET/PREFIX, https://HOST/PATH, "
             "kafka://BROKERS/PREFIX, or postgresql://HOST/DATABASE");
    add_text(command, "--format", format_names().c_str(), arguments_.format,
             fmt::format("The format (default: {})", formats().front().name));
    add_source_flags(command);
    start_group(command, kKafka);
    add_list(command, "-X", arguments_.kafka_properties,
             "A setting of librdkafka; may be repeated");
    add_text(command, "--kafka-config", "FILE", arguments_.kafka_file,
             "A file of such settings, one on each line");
    start_group(command, kCalls);
    add_text(command, "--exec", "COMMAND", arguments_.exec,
             "In place of --to, run this for each batch, which is its standard input");
    add_text(command, "--state", "DIR", arguments_.state,
             "The folder for the state; standard output takes one too");
    start_group(command, "Options");
    return command;
  }

  void add_source_flags(CLI::App& command) {
    Address& address = arguments_.settings.address;
    start_group(command, kSource);
    add_text(command, "-d,--dbname", "CONNINFO", address.dbname,
             "A database's name, a connection string or a URI");
    add_text(command, "-h,--host", "HOST", address.host, "The server's host or socket directory");
    add_text(command, "-p,--port", "PORT", address.port, "The server's port");
    add_text(command, "-U,--username", "NAME", address.user, "The role to connect as");
    add_text(command, "-S,--slot", "NAME", arguments_.slot, "The replication slot");
    add_text(command, "--plugin", "wal2json|pgoutput", arguments_.plugin,
             "The plugin of a new slot (default: wal2json, if the server has it)");
    add_list(command, "-o,--option", arguments_.options,
             "An option of the plugin; may be repeated");
    add_text(command, "--hash-key-file", "FILE", arguments_.hash_key_file,
             "With pgoutput, the key for -o hash-columns");
  }

  void add_whole_schema(CLI::App& command, const char* help) {
    command.add_flag("--whole-schema", arguments_.settings.has_whole_schema, help)
        ->group(kPostgres);
  }

  void add_verify_flags(CLI::App& command) {
    Settings& settings = arguments_.settings;
    command.add_option("TABLE", settings.tables, "A table to compare (default: all)")
        ->type_name("");
    command.add_flag("--json", settings.as_json, "Write JSON");
    command.add_flag("--repair", settings.repairs, "Have the tables that differ copied again");
    add_whole_schema(command, "Compare indexes, views, functions and sequences too");
    command.get_option("--to")->description(
        "postgresql://HOST/DATABASE, or a lake's folder or s3://BUCKET/PREFIX");
    for (CLI::Option* flag : command.get_options()) {
      if (flag->get_group() == kKafka || flag->get_group() == kCalls) flag->group("");  // hidden
    }
  }

  void add_stream_flags(CLI::App& command) {
    Settings& settings = arguments_.settings;
    command.add_flag("--create", settings.creates_slot,
                     "Create the slot if it is missing and the destination is new");
    add_text(command, "--until", "now|LSN", arguments_.until,
             "Exit once all that was committed by then is stored");
    command.add_flag("-n,--no-loop", is_no_loop_, "Exit at a temporary error");
    add_text(command, "--metrics", "[HOST:]PORT", arguments_.metrics, "Serve Prometheus metrics");
    add_copy_flags(command);
    add_call_flags(command);
    add_file_flags(command);
    add_whole_schema(command, "Bring the rest of the schema with pg_dump and pg_restore");
    command
        .add_flag("--truncates", settings.sends_truncates,
                  "Send Debezium's truncate events, in place of deletes")
        ->group(kKafka);
  }

  void add_copy_flags(CLI::App& command) {
    EngineSettings& engine = arguments_.settings.engine;
    start_group(command, kSource);
    command.add_flag("--snapshot", engine.takes_snapshots,
                     "Copy each selected table that the destination lacks");
    command.add_option("-j,--jobs", engine.copies.jobs, "Copy so many pieces at once (default: 1)")
        ->type_name("N")
        ->check(CLI::Range(1, 64).description(""))
        ->take_last();
    add_text(command, "--copy-rate", "SIZE", arguments_.copy_rate,
             "Copy at most so many bytes a second");
    add_text(command, "--piece-size", "SIZE", arguments_.piece_size,
             "Copy tables in pieces of this size (default: 4MB)");
  }

  void add_call_flags(CLI::App& command) {
    start_group(command, kCalls);
    add_text(command, "--batch-records", "N", arguments_.batch_records,
             "At most so many records in a call (default: 10000)");
    add_text(command, "--batch-bytes", "SIZE", arguments_.batch_bytes,
             "At most so many bytes in a call (default: 1000000)");
    add_list(command, "--header", arguments_.headers,
             "A header for each request to a URL; may be repeated")
        ->type_name("'NAME: VALUE'");
    add_text(command, "--webhook-secret", "SECRET", arguments_.webhook_secret,
             "Sign each request to a URL, as Standard Webhooks does");
  }

  void add_file_flags(CLI::App& command) {
    start_group(command, kFiles);
    add_text(command, "--file-size", "SIZE", arguments_.file_size,
             "Finish a file at this size (default: 128MB)");
    add_text(command, "--file-age", "TIME", arguments_.file_age,
             "Finish a file at this age (default: 10s)");
    command.add_flag("--compress", arguments_.compress, "Write *.jsonl.zst; not for a lake");
    add_text(command, "--retain", "TIME", arguments_.retain,
             "Keep a lake's earlier versions for this long (default: 7d)");
  }

  static FlagKind kind_of_flag(const CLI::Option& flag) {
    if (flag.get_expected_min() == 0) return FlagKind::kSwitch;
    return flag.get_expected_max() > 1 ? FlagKind::kList : FlagKind::kValue;
  }

  // Of all subcommands, since one file serves them all.
  FlagKinds flag_kinds() const {
    FlagKinds kinds;
    for (const CLI::App* command : program_.get_subcommands({})) {
      for (const CLI::Option* flag : command->get_options()) {
        if (flag->nonpositional()) kinds[key_of_flag(*flag)] = kind_of_flag(*flag);
      }
    }
    kinds.erase("help");
    kinds.erase("config");
    return kinds;
  }

  // In a list, a typed item overrides only those of the same name, and none that withholds.
  static bool is_overridden(const CLI::Option& flag, std::string_view value) {
    if (kind_of_flag(flag) != FlagKind::kList) return flag.count() > 0;
    if (keeps_data_out(name_in_item(value))) return false;
    return std::ranges::count(flag.results(), name_in_item(value), name_in_item) > 0;
  }

  // A stray word is often the rest of a connection string that lacks its quotes, so it is not
  // shown.
  void refuse_stray_words() const {
    if (program_.get_subcommands().empty()) {
      throw Error(Error::kUsage,
                  "the first argument must be stream, check, status, verify, recopy or drop",
                  "Try \"wal2json --help\".");
    }
    std::vector<std::string> words = program_.remaining(true);
    std::erase(words, "--");
    if (words.empty()) return;
    const std::string& word = words.front();
    if (word.starts_with("-")) {
      throw Error(Error::kUsage, "unknown option " + word.substr(0, word.find('=')),
                  fmt::format("Flags go after the subcommand. Try \"wal2json {} --help\".",
                              subcommand().get_name()));
    }
    throw Error(Error::kUsage, "an argument belongs to no option",
                "Put -d before the database, and quotes around a value that has spaces.");
  }

  CLI::App program_;
  Arguments arguments_;
  std::optional<std::string> config_;
  bool is_no_loop_ = false;
};

}  // namespace

// The file's flags go right after the subcommand, and the whole line is then read once more.
std::optional<Invocation> read_command_line(std::span<char* const> words) {
  std::vector<std::string> all(words.begin(), words.end());
  CommandLine typed;
  if (!typed.parse(all)) return std::nullopt;
  const std::vector<std::string> configured = typed.configured_words();
  all.insert(all.begin() + 1, configured.begin(), configured.end());
  CommandLine whole;
  whole.parse(all);
  return whole.invocation(!typed.has_flag("--dbname"));
}

}  // namespace wal2json::command
