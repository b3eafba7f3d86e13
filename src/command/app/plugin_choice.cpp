#include "command/app/plugin_choice.h"

#include "command/pg/slots.h"

namespace wal2json::command {
namespace {

// What the server has under the name wal2json.
enum class Library : uint8_t { kNone, kOriginal, kOurs };

// The original has no extension, but a provider may list it as one.
bool offers_our_extension(Connection& sql) {
  return sql.query(
                "SELECT FROM pg_catalog.pg_extension WHERE extname = 'wal2json' AND EXISTS ("
                "  SELECT FROM pg_catalog.pg_proc WHERE proname = 'wal2json_snapshot') UNION ALL"
                " SELECT FROM pg_catalog.pg_available_extensions WHERE name = 'wal2json'"
                " AND comment LIKE 'snapshots and checks %'")
             .rows() > 0;
}

// Only ours has format 3. Any other trouble with the slot is reported when it is read.
Library library_of_slot(Connection& sql, const std::string& slot) try {
  sql.query(
      fmt::format("SELECT FROM pg_catalog.pg_logical_slot_peek_binary_changes({}, '0/1', 1,"
                  " 'format-version', '3')",
                  sql.literal(slot)));
  return Library::kOurs;
} catch (const ServerError& error) {
  const std::string_view message = error.what();
  const bool lacks_format = message.find("format_version=3") != std::string_view::npos ||
                            message.starts_with(R"(option "format-version" = "3" is unknown)");
  return lacks_format ? Library::kOriginal : Library::kOurs;
}

// Without superuser, only a slot can load the library. One that is temporary goes with its session.
Library library_of_server(Connection& sql) {
  if (offers_our_extension(sql)) return Library::kOurs;
  Connection trial = sql.another(Connection::Mode::kSql);
  const std::string slot = fmt::format("wal2json_trial_{}", trial.process());
  DeadlockWatch deadlocks(sql);
  auto time_to_explain = Clock::now() + 3s;
  try {
    trial.query(
        fmt::format("SELECT pg_catalog.pg_create_logical_replication_slot('{}', 'wal2json', true)",
                    slot),
        [&] {
          deadlocks.look({trial.process()});
          if (Clock::now() < time_to_explain) return;
          time_to_explain = Clock::time_point::max();
          inform(
              "a trial of the server's plugin waits for the transactions that are in progress to "
              "end");
        });
  } catch (const ServerError& error) {
    if (error.kind == Error::kTransient) throw;
    return Library::kNone;
  }
  const Library library = library_of_slot(trial, slot);
  if (find_slot(trial, slot)) drop_slot(trial, slot);  // an error has dropped it already
  return library;
}

std::string plugin_of_slot(Connection& sql, const Slot& slot, const std::string& wanted) {
  const std::string label = "slot " + in_quotes(slot.name);
  if (slot.plugin == "wal2json" && !offers_our_extension(sql) &&
      library_of_slot(sql, slot.name) == Library::kOriginal) {
    throw Error(Error::kPermanent,
                label + " is for the original wal2json, which this command cannot read",
                "Choose another name and add --create, which will use pgoutput. Or install "
                "wal2json " WAL2JSON_VERSION
                " on the server in the original's place, and the slot carries on.");
  }
  if (slot.plugin != "wal2json" && slot.plugin != "pgoutput")
    return wanted.empty() ? "wal2json" : wanted;
  if (wanted.empty() || wanted == slot.plugin) return slot.plugin;
  throw Error(Error::kUsage, fmt::format("{} is for {}, not for {}", label, slot.plugin, wanted),
              "Leave --plugin out, or choose another name and add --create.");
}

}  // namespace

std::string choose_plugin(Connection& sql, const Settings& settings) {
  const std::optional<Slot> slot =
      settings.slot.empty() ? std::nullopt : find_slot(sql, settings.slot);
  if (slot) return plugin_of_slot(sql, *slot, settings.plugin);
  if (settings.plugin == "pgoutput") return settings.plugin;
  const Library library = library_of_server(sql);
  if (library == Library::kOurs) return "wal2json";
  const char* lack = library == Library::kOriginal
                         ? "the server's wal2json is the original one"
                         : "the server has no wal2json plugin that this role can use";
  if (!settings.plugin.empty()) {
    throw Error(Error::kPermanent, lack,
                "Install wal2json " WAL2JSON_VERSION
                " there, or leave --plugin out to use pgoutput.");
  }
  inform(fmt::format("using pgoutput, since {}", lack));
  return "pgoutput";
}

}  // namespace wal2json::command
