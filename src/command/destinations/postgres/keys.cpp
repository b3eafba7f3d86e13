#include "command/destinations/postgres/keys.h"

namespace wal2json::command::postgres {
namespace {

std::string names_at(const TableSchema& schema, const std::vector<size_t>& places) {
  std::string names;
  for (const size_t index : places) add_item(names, in_quotes(schema.columns[index].name));
  return names;
}

std::string index_on_key(Oid table) {
  return fmt::format("wal2json_key_{}", table);
}

}  // namespace

std::string primary_key_of(const TableSchema& schema) {
  const bool is_deferrable = schema.key_is_deferrable && schema.key == schema.primary_key;
  return fmt::format("PRIMARY KEY ({}){}", names_at(schema, schema.primary_key),
                     is_deferrable ? " DEFERRABLE" : "");
}

Result primary_key_in_target(Target& target, const Relation& relation) {
  return target.read(fmt::format(
      R"(WITH RECURSIVE line AS (
           SELECT *, 0 AS depth FROM pg_constraint WHERE conrelid = {} AND contype = 'p' UNION ALL
           SELECT c.*, depth + 1 FROM pg_constraint c JOIN line ON c.oid = line.conparentid)
         SELECT conname, conrelid::regclass AS owner FROM line ORDER BY depth DESC)",
      relation.oid));
}

// It does without, if the target will not have it.
void ensure_index_on_key(Context& context, Oid oid, const Relation& relation) {
  const TargetTable& table = context.tables.at(oid);
  const TableSchema& schema = table.schema;
  if (schema.key.empty() || table.lacks_key || !(table.is_created || context.owns_schema())) return;
  std::string names;
  for (const size_t index : schema.key)
    add_item(names, context.target.literal(schema.columns[index].name));
  const Result usable = context.target.read(fmt::format(
      R"(SELECT FROM pg_index WHERE indrelid = {0} AND indpred IS NULL AND indisvalid AND
           (indkey::int2[])[0:indnkeyatts - 1] <@ ARRAY(
             SELECT attnum FROM pg_attribute WHERE attrelid = {0} AND attname IN ({1}))
           AND (indisunique OR indnkeyatts = {2}))",
      relation.oid, names, schema.key.size()));
  if (usable.rows() > 0) return;
  context.target.attempt(fmt::format("CREATE INDEX {} ON {} ({})", index_on_key(oid),
                                     table.name.label(), names_at(schema, schema.key)));
}

void drop_index_on_key(Context& context, Oid table) {
  const TableName index{context.tables.at(table).name.schema, index_on_key(table)};
  context.target.attempt("DROP INDEX IF EXISTS " + index.label());
}

}  // namespace wal2json::command::postgres
