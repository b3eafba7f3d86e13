#include "command/sources/wal2json/preflight.h"

#include "command/pg/slots.h"

namespace wal2json::command {
namespace {

// As wal2json_snapshot decides it: a partition can be read through any of its ancestors, and the
// nearest one that the role may read is the one whose row-level security counts. A row filter may
// read any column.
constexpr std::string_view kUnreadableTables = R"(
SELECT relation::oid AS oid, relation AS label, quote_ident(current_user) AS role,
  way.oid IS NOT NULL AS may_select
FROM selected LEFT JOIN LATERAL (
  SELECT oid FROM (
    SELECT relation::oid, 0 UNION ALL
    SELECT relid::oid, depth FROM pg_partition_ancestors(relation) WITH ORDINALITY a(relid, depth)
  ) ancestry(oid, depth)
  WHERE has_table_privilege(oid, 'SELECT') OR has_any_column_privilege(oid, 'SELECT') AND NOT EXISTS (
    SELECT FROM pg_catalog.pg_attribute
    WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped
      AND (row_filter IS NOT NULL OR attname = ANY (columns))
      AND NOT has_column_privilege(oid, attnum, 'SELECT'))
  ORDER BY depth LIMIT 1) way ON true
WHERE way.oid IS NULL OR row_security_active(way.oid) ORDER BY schema, name)";

}  // namespace

std::vector<UnreadableTable> find_unreadable_tables(Connection& sql, const Extension& extension,
                                                    const PluginOptions& options) {
  const Result found = extension.query_tables(sql, options, kUnreadableTables);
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

int check_right_to_copy(Connection& sql, const Extension& extension, const PluginOptions& options,
                        Tell tell) {
  const std::vector<UnreadableTable> tables = find_unreadable_tables(sql, extension, options);
  for (const auto& [oid, label, error] : tables) {
    tell("error", fmt::format("{}: --snapshot cannot copy it, since {}", label, error.what()),
         error.remedy);
  }
  return static_cast<int>(tables.size());
}

int check_replication(const Connection& sql, Tell tell) try {
  sql.another(Connection::Mode::kReplication).identify_system();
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
