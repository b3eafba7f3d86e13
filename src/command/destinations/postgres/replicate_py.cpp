#include "command/destinations/postgres/replicate_py.h"

namespace wal2json::command::postgres {
namespace {

// It kept each table's R with every number as a string, or else a description of its own making.
constexpr const char* kReplicatedTables = R"(
SELECT (t->>'oid')::oid AS oid, t->>'schema' AS schema, t->>'table' AS name,
  coalesce((t->>'partitioned')::bool, false) AS is_partitioned,
  coalesce((to_jsonb(state)->'stale') ? (t->>'oid'), true) AS is_stale,
  t->'snapshot'->>'token' AS token, t->'snapshot'->>'until' AS until,
  json_build_object('schema', t->'schema', 'table', t->'table', 'oid', (t->>'oid')::int8,
    'pk', t->'pk', 'row_key', t->'pk', 'columns', ARRAY(
      SELECT json_build_object('name', c->'name', 'type', c->'type',
        'typeoid', (c->>'typeoid')::int8, 'position', (c->>'position')::int,
        'optional', c->'optional', 'default', c->'default', 'generated', c->'generated')
      FROM json_array_elements(t->'columns') c)) AS description
FROM replicate.state, json_array_elements(tables) t)";

constexpr const char* kReplicatedTypes = R"(
SELECT key AS oid, value->>0 AS schema, value->>1 AS name,
  to_json(ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = y.oid ORDER BY enumsortorder)) AS labels
FROM replicate.state, jsonb_each(nullif(to_jsonb(state)->'types', 'null')),
  LATERAL (SELECT oid FROM pg_type WHERE typname = value->>1 AND typtype = 'e' AND typnamespace =
             (SELECT oid FROM pg_namespace WHERE nspname = value->>0)) y)";

StreamInfo stream_of_replicate(const std::string& slot, SourceCatalog& source) {
  const Result server = source.ask("SELECT system_identifier AS id FROM pg_control_system()");
  return {
      .system = fmt::to_string(static_cast<uint64_t>(std::stoll(server.text(0, "id")))),
      .slot = slot,
      .format = "postgres",
      .options = PluginOptions{
          {{"format-version", "3"}, {"partition-root", "on"}, {"include-schema-changes", "on"}}}};
}

void take_table(const Result& tables, int row, Checkpoint& checkpoint,
                RecordMap<TargetTable>& records) {
  const Oid oid = tables.number(row, "oid");
  TargetTable& table =
      records.edit(oid) = {.name = {tables.text(row, "schema"), tables.text(row, "name")},
                           .schema = TableSchema::parse(tables.text(row, "description")),
                           .is_partitioned = tables.flag(row, "is_partitioned"),
                           .rows = TargetTable::Rows::kWhole,
                           .is_stale = tables.flag(row, "is_stale")};
  for (const Column& column : table.schema.columns) table.columns[column.position] = column.name;
  TrackedTable& tracked = checkpoint.tables[oid];
  tracked.state.phase = table.is_stale ? Phase::kWaiting : Phase::kLive;
  tracked.state.is_stale = table.is_stale;
  tracked.name = table.name;
  tracked.sent_name = table.name.json();
  const Lsn until = tables.lsn(row, "until");
  if (until > checkpoint.position) checkpoint.tokens[tables.text(row, "token")] = {oid, until};
}

}  // namespace

Entries entries_from_replicate(Target& target, SourceCatalog& source) {
  const Result marks = target.read(
      "SELECT FROM pg_attribute WHERE attrelid = to_regclass('replicate.state')"
      " AND attname IN ('slot', 'lsn', 'tables')");
  if (marks.rows() < 3) return {};
  const Result state = target.read("SELECT slot, lsn FROM replicate.state WHERE lsn IS NOT NULL");
  if (state.rows() == 0) return {};
  Checkpoint checkpoint{.position = state.lsn(0, "lsn"),
                        .stream = stream_of_replicate(state.text(0, "slot"), source)};
  RecordMap<TargetTable> tables({});
  const Result found = target.read(kReplicatedTables);
  for (int row = 0; row < found.rows(); ++row) take_table(found, row, checkpoint, tables);
  Entries entries = Checkpoint().update_to(checkpoint);
  tables.store_in(entries);
  const Result types = target.read(kReplicatedTypes);
  for (int row = 0; row < types.rows(); ++row) {
    const TableName name{types.text(row, "schema"), types.text(row, "name")};
    entries[fmt::format("{}{}", TargetType::kEntry, types.text(row, "oid"))] =
        fmt::format(R"({{{},"labels":{},"parts":[]}})", name.json(), types.text(row, "labels"));
  }
  return entries;
}

void retire_replicate(Target& target) {
  const Result lock =
      target.write("SELECT pg_try_advisory_xact_lock(hashtext('replicate')) AS is_free");
  if (!lock.flag(0, "is_free")) {
    throw Error(Error::kPermanent, "replicate.py is still writing to the target", "Stop it first.");
  }
  target.write("DROP TABLE replicate.state");
  target.attempt("DROP SCHEMA replicate");
}

}  // namespace wal2json::command::postgres
