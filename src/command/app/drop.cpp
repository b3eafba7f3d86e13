// wal2json drop

#include "command/app/assembly.h"
#include "command/app/subcommands.h"
#include "command/pg/slots.h"
#include "command/sources/pgoutput/source.h"

namespace wal2json::command {
namespace {

// Gives whether there were any.
bool remove_leftovers(Connection& sql, const Inspection& inspection) {
  const bool had_state = inspection.destination && inspection.destination->retire();
  return drop_publications_of(sql, inspection.slot) || had_state;
}

}  // namespace

// The slot goes first, since it cannot be read without its publications. Those can outlast it.
int run_drop(const Settings& settings) {
  const Inspection inspection = settings.names_destination() ? inspect_destination(settings)
                                                             : Inspection{.slot = settings.slot};
  const std::string& name = inspection.slot;
  if (name.empty())
    throw Error(Error::kUsage, "--slot is required", "Try \"wal2json drop --help\".");
  Connection sql = connect_to_slot(settings.address, name);
  check_same_server(sql, inspection.checkpoint);
  if (!find_slot(sql, name) && remove_leftovers(sql, inspection)) {
    inform(
        fmt::format("removed what was left of slot {}, which no longer exists", in_quotes(name)));
    return 0;
  }
  const Slot slot = our_slot(sql, name);
  if (!slot.is_in_this_database) {
    throw Error(
        Error::kPermanent,
        fmt::format("slot {} belongs to database {}", in_quotes(name), in_quotes(slot.database)),
        "If it is the one that you mean, connect to that database.");
  }
  try {
    wait_for_free_slot(sql, name, true, 2s);
  } catch (const Error& error) {
    throw Error(Error::kPermanent, error.what(), "Stop its reader first.");
  }
  drop_slot(sql, name);
  if (inspection.destination) inspection.destination->retire();
  const bool had_publications = drop_publications_of(sql, name);
  inform(fmt::format("dropped slot {}{}; the destination's data is untouched", in_quotes(name),
                     had_publications ? " and its publications" : ""));
  return 0;
}

}  // namespace wal2json::command
