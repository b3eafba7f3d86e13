#include "command/sources/wal2json/preflight.h"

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
  return unreadable_tables_in(extension.query_tables(sql, options, kUnreadableTables));
}

}  // namespace wal2json::command
