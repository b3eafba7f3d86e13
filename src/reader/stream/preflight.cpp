#include "reader/stream/preflight.h"

#include "reader/server/slots.h"

namespace wal2json::reader {
namespace {

// As wal2json_snapshot decides it: a partition can be read through any of its ancestors, and the
// nearest one that the role may read is the one whose row-level security counts. A row filter may
// read any column.
constexpr std::string_view kUnreadableTables = R"(
SELECT relation AS label, quote_ident(current_user) AS role, way.oid IS NOT NULL AS may_select,
  (SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
   WHERE nspname = schema::name AND relname = name::name) AS sent_as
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

bool is_held(const Ledger& ledger, Oid table) {
  const auto known = ledger.tables.find(table);
  return known != ledger.tables.end() && known->second.status == KnownTable::Status::kHeld;
}

}  // namespace

int check_right_to_copy(Connection& sql, const Extension& extension, const PluginOptions& options,
                        const Ledger& ledger, Tell tell) {
  const Result found = extension.query_tables(sql, options, kUnreadableTables);
  int errors = 0;
  for (int row = 0; row < found.rows(); ++row) {
    if (is_held(ledger, found.number(row, "sent_as"))) continue;
    ++errors;
    const std::string table = found.text(row, "label");
    const std::string role = found.text(row, "role");
    const std::string problem = concat(table, ": --snapshot cannot copy it, since ");
    if (found.flag(row, "may_select")) {
      tell("error", concat(problem, "row-level security could hide rows from role ", role),
           concat("Run this as a superuser: ALTER ROLE ", role, " BYPASSRLS;"));
    } else {
      tell("error", concat(problem, "role ", role, " has no SELECT permission on it"),
           concat("Run this as its owner: GRANT SELECT ON ", table, " TO ", role, ";"));
    }
  }
  return errors;
}

int check_replication(const Connection& sql, Tell tell) try {
  sql.another(Connection::Mode::kReplication).identify_system();
  return 0;
} catch (const Fault& fault) {
  tell("error", concat("replication: ", trim(fault.what())), fault.hint);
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
         concat("synchronized_standby_slots: it is empty, but slot ", in_quotes(slot.name),
                " can fail over, so its destination can get ahead of the standby"),
         "If a standby may be promoted, put the name of its physical slot in that setting.");
  }
}

}  // namespace wal2json::reader
