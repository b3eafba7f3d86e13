#include "command/app/assembly.h"

#include <dlfcn.h>

#include <filesystem>

#include "command/app/call_arguments.h"
#include "command/app/plugin_choice.h"
#include "command/destinations/log/log.h"
#include "command/pg/slots.h"
#include "command/sources/pgoutput/source.h"
#include "command/sources/wal2json/source.h"
#include "command/store/store.h"

namespace wal2json::command {
namespace {

// The module is at the same place from the program in a build and in an installation.
std::unique_ptr<Destination> open_delta(const DeltaSettings& settings) {
  const auto path =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/wal2json/delta.so";
  void* module = dlopen(path.c_str(), RTLD_NOW);
  if (module == nullptr) {
    throw Error(
        Error::kPermanent, fmt::format("could not load the format delta: {}", dlerror()),
        "It takes a build with Apache Arrow: see \"Building\" in docs/command/reference.md.");
  }
  const auto open =
      reinterpret_cast<decltype(&wal2json_open_delta)>(dlsym(module, "wal2json_open_delta"));
  return std::unique_ptr<Destination>(open(settings));
}

std::string system_of(Connection& sql) {
  const Result server =
      sql.query("SELECT system_identifier AS id FROM pg_catalog.pg_control_system()");
  return fmt::to_string(static_cast<uint64_t>(std::stoll(server.text(0, "id"))));
}

// The plugin writes formats 1 and 2 in the database's encoding, and JSON over HTTP must be UTF-8.
void check_encoding_for_url(Connection& sql, const Settings& settings) {
  const auto* call = std::get_if<CallSettings>(&settings.destination);
  if (call == nullptr || call->url.empty() || settings.format->version >= 3) return;
  const std::string encoding = sql.query("SHOW server_encoding").text(0, "server_encoding");
  if (encoding == "UTF8" || encoding == "SQL_ASCII") return;
  throw Error(Error::kUsage,
              fmt::format("format {} would be in {}, and a URL needs UTF-8", settings.format->name,
                          encoding),
              "Use format 3.");
}

// Two clusters can have slots of one name.
std::string state_of_calls(const Settings& settings) {
  if (!settings.state.empty()) return settings.state;
  if (settings.slot.empty()) throw Error(Error::kUsage, "--slot or --state is required");
  Connection sql = connect_to_slot(settings.address, settings.slot);
  return fmt::format("{}/{}-{}", default_state_folder(), settings.slot, system_of(sql));
}

std::unique_ptr<Destination> open_for(Access access, const Settings& settings,
                                      const std::string& database, CallCounters& counters) {
  if (const auto* postgres = std::get_if<PostgresSettings>(&settings.destination)) {
    return open_postgres(*postgres);
  }
  if (const auto* delta = std::get_if<DeltaSettings>(&settings.destination)) {
    return open_delta(*delta);
  }
  Context context{settings.slot, database, settings.sends_truncates};
  std::unique_ptr<Sink> sink;
  if (const auto* directory = std::get_if<DirectorySettings>(&settings.destination)) {
    sink =
        is_in_s3(directory->path) ? open_objects(*directory) : open_directory(*directory, access);
  } else if (const auto* kafka = std::get_if<KafkaSettings>(&settings.destination)) {
    sink = open_kafka(*kafka);
    context.name = kafka->prefix;
  } else if (const auto* call = std::get_if<CallSettings>(&settings.destination)) {
    sink = open_calls(*call, state_of_calls(settings), counters);
  } else {
    sink = open_standard_output(settings.state);
  }
  return make_log(std::move(sink), *settings.format, std::move(context));
}

}  // namespace

std::unique_ptr<Source> open_source(const Settings& settings) {
  Connection sql = connect_to_slot(settings.address, settings.slot);
  SourceSettings source{.address = settings.address,
                        .slot = settings.slot,
                        .plugin = choose_plugin(sql, settings),
                        .format = std::string(settings.format->name),
                        .typed_options = settings.typed_options,
                        .options = settings.options,
                        .hash_key = settings.hash_key,
                        .creates_slot = settings.creates_slot,
                        .takes_snapshots = settings.engine.takes_snapshots,
                        .is_checkpoint_kept = settings.names_destination(),
                        .counts_rows = !settings.metrics_address.empty()};
  if (source.plugin != "pgoutput") check_encoding_for_url(sql, settings);
  const auto open = source.plugin == "pgoutput" ? open_pgoutput_source : open_wal2json_source;
  return open(std::move(source), std::move(sql));
}

std::unique_ptr<Destination> open_destination(const Settings& settings, const std::string& database,
                                              CallCounters& counters) {
  return open_for(Access::kWrite, settings, database, counters);
}

void check_same_server(Connection& sql, const Checkpoint& checkpoint) {
  const std::string& stored = checkpoint.stream.system;
  if (stored.empty() || stored == system_of(sql)) return;
  throw Error(Error::kPermanent, "the destination was filled from another cluster",
              "Connect to that one. To go by the slot's name alone, give --slot and --to=-.");
}

void check_same_database(Connection& sql, const Inspection& inspection) {
  check_same_server(sql, inspection.checkpoint);
  if (!our_slot(sql, inspection.slot).is_in_this_database) {
    throw Error(Error::kPermanent, "the destination was filled from another database");
  }
}

void request_copies(Destination& destination, const std::set<Oid>& tables) {
  destination.request_copies(tables);
  inform(
      fmt::format("{} will be copied again by wal2json stream --snapshot, now or at its next start",
                  count_of(tables.size(), "table")));
}

Inspection inspect_destination(const Settings& settings) {
  static CallCounters unused;
  Inspection inspection{open_for(Access::kInspect, settings, "", unused)};
  inspection.checkpoint = Checkpoint::read(inspection.destination->peek());
  const std::string& stored = inspection.checkpoint.stream.slot;
  if (!settings.slot.empty() && !stored.empty() && stored != settings.slot) {
    throw Error(Error::kPermanent,
                fmt::format("the destination was filled from slot {}, not from slot {}",
                            in_quotes(stored), in_quotes(settings.slot)));
  }
  inspection.slot = stored.empty() ? settings.slot : stored;
  return inspection;
}

}  // namespace wal2json::command
