#include "command/app/table_names.h"

#include "command/pg/catalog.h"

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

}  // namespace

std::set<Oid> tables_typed(Connection& sql, const Checkpoint& checkpoint,
                           const std::vector<std::string>& names) {
  std::set<Oid> tables;
  for (const std::string& typed : names) {
    std::set<Oid> holders =
        tables_that_hold(sql, checkpoint, table_named(sql, checkpoint, trim(typed)));
    if (holders.empty()) {
      throw Error(Error::kPermanent, "the destination has no table " + in_quotes(typed),
                  "wal2json status with --to lists those that it has. Nothing was done.");
    }
    tables.merge(holders);
  }
  return tables;
}

}  // namespace wal2json::command
