#include "command/sources/common/server_checks.h"

#include "command/pg/slots.h"

namespace wal2json::command {

std::vector<UnreadableTable> unreadable_tables_in(const Result& found) {
  std::vector<UnreadableTable> tables;
  for (int row = 0; row < found.rows(); ++row) {
    const std::string label = found.text(row, "label");
    const std::string role = found.text(row, "role");
    const Error error =
        found.flag(row, "may_select")
            ? Error(Error::kTable, "row-level security could hide rows from role " + role,
                    fmt::format("Run this as a superuser: ALTER ROLE {} BYPASSRLS;", role))
            : Error(Error::kTable,
                    fmt::format("role {} has no SELECT on it (permission denied)", role),
                    fmt::format("Run this as its owner: GRANT SELECT ON {} TO {};", label, role));
    tables.push_back({static_cast<Oid>(found.number(row, "oid")), label, error});
  }
  return tables;
}

int report_unreadable(const std::vector<UnreadableTable>& tables, Tell tell) {
  for (const auto& [oid, label, error] : tables) {
    tell("error", fmt::format("{}: --snapshot cannot copy it, since {}", label, error.what()),
         error.remedy);
  }
  return static_cast<int>(tables.size());
}

// Amazon's servers grant a role of their own in place of the attribute.
Connection connect_for_replication(Connection& sql) try {
  return sql.another(Connection::Mode::kReplication);
} catch (const Error& error) {
  if (error.kind != Error::kPermanent) throw;
  const Result role = sql.query(
      "SELECT quote_ident(rolname) AS name, to_regrole('rds_replication') IS NOT NULL AS is_amazons"
      " FROM pg_catalog.pg_roles WHERE rolname = current_user AND NOT rolreplication AND NOT "
      "rolsuper");
  if (role.rows() == 0) throw;
  throw Error(error.kind, error.what(),
              role.flag(0, "is_amazons")
                  ? fmt::format("Run this as the administrator: GRANT rds_replication TO {};",
                                role.text(0, "name"))
                  : fmt::format("Run this as the administrator: ALTER ROLE {} REPLICATION;",
                                role.text(0, "name")));
}

int check_replication(Connection& sql, Tell tell) try {
  connect_for_replication(sql).identify_system();
  return 0;
} catch (const Error& error) {
  tell("error", fmt::format("replication: {}", trim(error.what())), error.remedy);
  return 1;
}

void check_failover(Connection& sql, Tell tell) {
  const Result setting = sql.query(
      "SELECT current_setting('synchronized_standby_slots', true) = '' AND NOT pg_is_in_recovery()"
      " AS is_empty");
  if (!setting.flag(0, "is_empty")) return;
  for (const Slot& slot : list_slots(sql)) {
    if (!slot.fails_over || !slot.is_in_this_database) continue;
    tell("warning",
         fmt::format("synchronized_standby_slots: it is empty, but slot {} can fail over, so its "
                     "destination can get ahead of the standby",
                     in_quotes(slot.name)),
         "If a standby may be promoted, put the name of its physical slot in that setting.");
  }
}

}  // namespace wal2json::command
