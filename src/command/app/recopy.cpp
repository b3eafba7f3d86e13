// wal2json recopy
//
// The request is kept in the destination, and not sent through the database, where any role could
// forge it.

#include "command/app/assembly.h"
#include "command/app/subcommands.h"
#include "command/pg/catalog.h"
#include "command/pg/slots.h"

namespace wal2json::command {
namespace {

// A name as `status` shows it, or as the catalog spells it, with or without its schema.
std::set<Oid> tables_spelled(const Checkpoint& checkpoint, std::string_view typed) {
  std::set<Oid> found;
  for (const auto& [oid, tracked] : checkpoint.tables) {
    const TableName& name = tracked.name;
    if (typed == name.table || typed == name.schema + "." + name.table || typed == name.label()) {
      found.insert(oid);
    }
  }
  return found;
}

Oid table_in_sql(Connection& sql, std::string_view typed) try {
  return sql.query(fmt::format("SELECT pg_catalog.to_regclass({})::oid AS oid", sql.literal(typed)))
      .number(0, "oid");
} catch (const ServerError& error) {
  if (error.kind == Error::kTransient) throw;
  return 0;
}

Oid table_named(Connection& sql, const Checkpoint& checkpoint, std::string_view typed) {
  const std::set<Oid> spelled = tables_spelled(checkpoint, typed);
  if (spelled.size() == 1) return *spelled.begin();
  const Oid table = table_in_sql(sql, typed);
  if (table == 0 && spelled.size() > 1) {
    throw Error(Error::kUsage, "several tables are named " + in_quotes(typed),
                "Write schema.table.");
  }
  return table;
}

// A partition may be sent as a part of its root, and a partitioned table as its partitions.
std::set<Oid> tables_that_hold(Connection& sql, const Checkpoint& checkpoint, Oid table) {
  std::set<Oid> holders;
  if (table == 0) return holders;
  for (const Oid leaf : leaves_of(sql, table)) {
    if (checkpoint.tables.contains(leaf)) holders.insert(leaf);
  }
  std::vector<Oid> lineage = ancestors_of(sql, table);
  lineage.insert(lineage.begin(), table);
  for (const Oid member : lineage) {
    if (holders.empty() && checkpoint.tables.contains(member)) holders.insert(member);
  }
  return holders;
}

// Only a role that could read the slot itself may have it read again.
void check_right_and_server(Connection& sql, const Inspection& inspection) {
  sql.another(Connection::Mode::kReplication).identify_system();
  check_same_server(sql, inspection.checkpoint);
  if (!our_slot(sql, inspection.slot).is_in_this_database) {
    throw Error(Error::kPermanent, "the destination was filled from another database");
  }
}

}  // namespace

int run_recopy(const Settings& settings) {
  if (settings.tables.empty())
    throw Error(Error::kUsage, "no table is named", "Write: wal2json recopy TABLE...");
  if (!settings.names_destination()) {
    throw Error(
        Error::kUsage, "recopy needs the destination, which keeps the request",
        "Add --to or -c. On standard output, each start with --snapshot copies every table.");
  }
  const Inspection inspection = inspect_destination(settings);
  if (inspection.checkpoint.position == 0)
    throw Error(Error::kPermanent, "the destination holds nothing yet");
  Connection sql = connect_to_slot(settings.address, inspection.slot);
  check_right_and_server(sql, inspection);
  std::set<Oid> tables;
  for (const std::string& typed : settings.tables) {
    std::set<Oid> holders = tables_that_hold(sql, inspection.checkpoint,
                                             table_named(sql, inspection.checkpoint, trim(typed)));
    if (holders.empty()) {
      throw Error(Error::kPermanent, "the destination has no table " + in_quotes(typed),
                  "wal2json status with --to lists those that it has. Nothing was requested.");
    }
    tables.merge(holders);
  }
  inspection.destination->request_copies(tables);
  inform(
      fmt::format("{} will be copied again by wal2json stream --snapshot, now or at its next start",
                  count_of(tables.size(), "table")));
  return 0;
}

}  // namespace wal2json::command
