// wal2json recopy
//
// The request is kept in the destination, and not sent through the database, where any role could
// forge it.

#include "command/app/assembly.h"
#include "command/app/subcommands.h"
#include "command/app/table_names.h"
#include "command/pg/slots.h"

namespace wal2json::command {

int run_recopy(const Settings& settings) {
  if (settings.tables.empty())
    throw Error(Error::kUsage, "no table is named", "Write: wal2json recopy TABLE...");
  if (!settings.names_destination()) {
    throw Error(Error::kUsage, "recopy needs the destination, which keeps the request",
                "Add --to, --state or -c. With none of those, each start with --snapshot copies "
                "every table.");
  }
  const Inspection inspection = inspect_destination(settings);
  if (inspection.checkpoint.position == 0)
    throw Error(Error::kPermanent, "the destination holds nothing yet");
  Connection sql = connect_to_slot(settings.address, inspection.slot);
  // Only a role that could read the slot itself may have it read again.
  sql.another(Connection::Mode::kReplication).identify_system();
  check_same_database(sql, inspection);
  request_copies(*inspection.destination,
                 tables_typed(sql, inspection.checkpoint, settings.tables));
  return 0;
}

}  // namespace wal2json::command
