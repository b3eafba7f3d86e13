// The wal2json command. This is the only source that includes CLI11, which is slow to compile.

#include <malloc.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "reader/arguments.h"
#include "reader/status.h"
#include "reader/stream/stream.h"

namespace wal2json::reader {
namespace {

constexpr const char* kFooter =
    "Exit status: 0 done or stopped, 1 a fault that will last, 2 a wrong command line,\n"
    "3 a fault that may pass. See also: man wal2json";

// Takes a std::string or a std::optional of one.
template <typename Text>
CLI::Option* add_text(CLI::App& command, const char* flags, const char* placeholder, Text& text,
                      const std::string& help) {
  const std::function<void(const std::string&)> keep = [&](const auto& value) { text = value; };
  return command.add_option_function(flags, keep, help)->type_name(placeholder)->take_last();
}

void add_list(CLI::App& command, const char* flags, std::vector<std::string>& list,
              const char* help) {
  command.add_option(flags, list, help)->type_name("NAME=VALUE")->allow_extra_args(false);
}

// In PostgreSQL's programs -h is the host, and -? is help.
CLI::App& add_command(CLI::App& program, const char* name, const char* help, Address& address) {
  CLI::App& command = *program.add_subcommand(name, help);
  command.set_help_flag("-?,--help", "Show this help");
  add_text(command, "-d,--dbname", "CONNINFO", address.dbname,
           "A database's name, a connection string or a URI");
  add_text(command, "-h,--host", "HOST", address.host, "The server's host or socket directory");
  add_text(command, "-p,--port", "PORT", address.port, "The server's port");
  add_text(command, "-U,--username", "NAME", address.user, "The role to connect as");
  return command;
}

void add_plugin_options(CLI::App& command, Arguments& arguments) {
  std::string names;
  for (const Format& format : formats()) add_item(names, format.name, "|");
  add_text(command, "--format", names.c_str(), arguments.format,
           concat("The format (default: ", formats().front().name, ")"));
  add_list(command, "-o,--option", arguments.options, "An option of the plugin; may be repeated");
}

void add_stream_options(CLI::App& command, Arguments& arguments) {
  Settings& settings = arguments.settings;
  add_text(command, "-S,--slot", "NAME", arguments.slot, "The replication slot")->required();
  command.add_flag("--create", settings.creates_slot,
                   "Create the slot if it is missing and the destination is new");
  command.add_flag("--snapshot", settings.takes_snapshots,
                   "Copy each selected table that the destination lacks");
  command.add_option("-j,--jobs", settings.jobs, "Copy so many tables at once (default: 1)")
      ->type_name("N")
      ->check(CLI::Range(1, 64).description(""))
      ->take_last();
  add_text(command, "--to", "DESTINATION", arguments.to,
           "- for standard output (default), a directory, or kafka://BROKERS/PREFIX");
  add_plugin_options(command, arguments);
  command.add_flag("--truncates", settings.sends_truncates, "Send truncates in Debezium's formats");
  add_text(command, "--until", "now|LSN", arguments.until,
           "Exit once all that was committed by then is stored");
  command.add_flag_callback(
      "-n,--no-loop", [&] { settings.reconnects = false; }, "Exit at a fault that may pass");
  add_text(command, "--metrics", "[HOST:]PORT", arguments.metrics, "Serve Prometheus metrics");

  command.add_flag("--compress", arguments.compress, "Write *.jsonl.zst")->group("Directory");
  add_text(command, "--file-size", "SIZE", arguments.file_size,
           "Finish a file at this size (default: 128MB)")
      ->group("Directory");
  add_text(command, "--file-age", "TIME", arguments.file_age,
           "Finish a file at this age (default: 10s)")
      ->group("Directory");
  add_list(command, "-X", arguments.kafka_properties, "A setting of librdkafka; may be repeated");
  command.get_option("-X")->group("Kafka");
  add_text(command, "--kafka-config", "FILE", arguments.kafka_file,
           "A file of such settings, one on each line")
      ->group("Kafka");
}

// A stray word is often the rest of a connection string that lacks its quotes, so it is not shown.
void refuse_stray_words(const CLI::App& program) {
  const std::vector<std::string> words = program.remaining(true);
  const bool has_command = !program.get_subcommands().empty();
  if (!has_command) {
    throw Fault(Fault::kUsage, "the first argument must be stream, check or status",
                "Try \"wal2json --help\".");
  }
  if (words.empty()) return;
  const std::string& word = words.front();
  if (word.starts_with("-")) {
    throw Fault(
        Fault::kUsage, concat("unknown option ", word.substr(0, word.find('='))),
        concat("Try \"wal2json ", program.get_subcommands().front()->get_name(), " --help\"."));
  }
  throw Fault(Fault::kUsage, "an argument belongs to no option",
              "Put -d before the database, and quotes around a value that has spaces.");
}

int run(int count, char** words) {
  CLI::App program("Streams a PostgreSQL database's rows and changes as JSON.", "wal2json");
  program.set_help_flag("-?,-h,--help", "Show this help");
  program.set_version_flag("-V,--version", "wal2json " WAL2JSON_VERSION, "Show the version");
  program.footer(kFooter)->allow_extras()->require_subcommand(0, 1);

  Arguments arguments;
  Address& address = arguments.settings.address;
  CLI::App& streams = add_command(
      program, "stream", "Write rows and changes to standard output, files or Kafka", address);
  add_stream_options(streams, arguments);
  CLI::App& checks =
      add_command(program, "check", "Find mistakes in the options and the server's setup", address);
  add_plugin_options(checks, arguments);
  CLI::App& shows = add_command(program, "status", "Show each slot's lag and state", address);
  add_text(shows, "-S,--slot", "NAME", arguments.slot, "Only this slot");
  const CLI::Option* as_json = shows.add_flag("--json")->description("Write JSON");

  try {
    program.parse(count, words);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Fault(Fault::kUsage, error.what(), "Try \"wal2json --help\".");
  }
  refuse_stray_words(program);

  const Settings settings = settings_from(arguments);
  if (checks.parsed()) return check(settings) ? 0 : Fault::kLasting;
  if (shows.parsed()) return status(settings, as_json->count() > 0) ? 0 : Fault::kLasting;
  catch_signals();
  stream(settings);
  return 0;
}

}  // namespace
}  // namespace wal2json::reader

int main(int count, char** words) {
  using namespace wal2json::reader;
  // One thread allocates messages and another frees them. By default the heap would be handed back
  // to the kernel each time the queue between them runs empty.
  mallopt(M_TRIM_THRESHOLD, 16 << 20);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  try {
    return run(count, words);
  } catch (const Stopped&) {
    return 0;
  } catch (const Fault& fault) {
    report("error", fault.what(), fault.hint);
    return fault.kind;
  } catch (const std::exception& error) {
    report("error", error.what());
    return Fault::kLasting;
  }
}
