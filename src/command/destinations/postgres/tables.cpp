#include "command/destinations/postgres/tables.h"

#include "command/destinations/postgres/columns.h"
#include "command/destinations/postgres/dependents.h"
#include "command/destinations/postgres/extra_values.h"
#include "command/destinations/postgres/partitions.h"
#include "command/destinations/postgres/staging.h"
#include "command/destinations/postgres/types.h"

namespace wal2json::command::postgres {
namespace {

using Rows = TargetTable::Rows;

Error has_foreign_rows(const TableName& name) {
  return {Error::kTable, "the target's table has rows that the command did not write",
          fmt::format("Empty it, or have them replaced with: wal2json recopy {}",
                      in_quotes(name.label(), '\''))};
}

// The server can tell which of two transactions is the later only if they are not too far apart.
bool was_written_since(Target& target, const TargetTable& left, const std::string& table) {
  return has_rows(target, table,
                  fmt::format("txid_current() - {} NOT BETWEEN -1e9 AND 1e9 OR"
                              " age(xmin) < age('{}'::xid)",
                              left.left_at, static_cast<uint32_t>(left.left_at)));
}

bool holds_foreign_rows(Context& context, const Relation& relation) {
  if (relation.kind == "m") return false;
  const auto is_foreign = [&](const TableName& name) {
    const TargetTable* known = context.tables.find(context.tables.named(name));
    const std::string alone = "ONLY " + name.label();
    if (known == nullptr || known->has_foreign_rows || known->rows == Rows::kNone)
      return has_rows(context.target, alone);
    return known->left_at != 0 && was_written_since(context.target, *known, alone);
  };
  return relation.is_partitioned()
             ? std::ranges::any_of(family_of(context.target, relation), is_foreign)
             : is_foreign(relation.name);
}

bool is_brought(Context& context, const Relation& view) {
  return context.brought.contains(
      context.target
          .read(fmt::format("SELECT type || ' ' || identity AS key FROM "
                            "pg_identify_object('pg_class'::regclass, {}, 0)",
                            view.oid))
          .text(0, "key"));
}

void rename_table(Context& context, Oid oid, const TableName& name) {
  context.target.rename("TABLE", context.tables.at(oid).name, name);
  context.tables.edit(oid).name = name;
}

// If another of the command's tables has the name, its own schema or its end is still to come, or
// else it has left the stream.
void make_way(Context& context, const TableName& name) {
  make_way_among_types(context, name);
  const Oid occupant = context.tables.named(name);
  if (occupant == 0) return;
  if (!Relation::find(context.target, name)) return context.tables.erase(occupant);
  const TableName spare = context.target.spare_name(name);
  rename_table(context, occupant, spare);
  if (context.tables.at(occupant).left_at == 0) return;
  inform(fmt::format("the earlier table {} is now {} in the target", name.label(), spare.label()));
}

std::string partition_key_for(Context& context, Oid table) {
  return context.is_by_root ? "" : context.source.partition_key(table);
}

// Throws unless the user means the command to use such rows. A parent's rows are its partitions'.
bool is_foreign_for(Context& context, Oid table, const Relation& relation) {
  if (relation.is_partitioned() && !partition_key_for(context, table).empty()) return false;
  if (!holds_foreign_rows(context, relation)) return false;
  if (context.takes_snapshots && !context.notes.replaceable.contains(table))
    throw has_foreign_rows(relation.name);
  return true;
}

void note_columns(TargetTable& record, const TableSchema& schema) {
  record.schema = schema;
  for (const Column& column : schema.columns) record.columns[column.position] = column.name;
}

// What the target cannot compute, it takes from the source.
void create_table(Context& context, const Table& table) {
  Target& target = context.target;
  const TableSchema& schema = table.schema;
  const std::string key = partition_key_for(context, schema.oid);
  const auto creation = [&](bool computes_columns, bool is_partitioned) {
    return fmt::format("CREATE TABLE {} ({}){}", table.label(),
                       table_definition(context, schema, computes_columns),
                       is_partitioned && !key.empty() ? " PARTITION BY " + key : "");
  };
  target.create_schema(table.name.schema);
  if (const Rejection rejection = target.attempt(creation(true, true))) {
    target.write_one_of({creation(false, true), creation(false, false)});
    warn(fmt::format("{} is a plainer table in the target than in the source: {}", table.label(),
                     rejection->what()),
         "Its rows are copied all the same.");
  }
  for (const Column& column : schema.columns) {
    if (column.default_expression) set_default(context, table.name, column);
  }
  TargetTable& record = context.tables.edit(schema.oid) = {.name = table.name, .is_created = true};
  record.is_partitioned = !key.empty() && Relation::get(target, table.name).is_partitioned();
  note_columns(record, schema);
  context.new_tables.insert(schema.oid);
}

// It is used as it is, but for the columns that it lacks.
void adopt_table(Context& context, const Table& table, const Relation& relation) {
  const Oid oid = table.schema.oid;
  if (relation.kind != "r" && relation.kind != "p" && relation.kind != "m") {
    throw Error(Error::kTable, fmt::format("{} is not a table in the target", table.label()),
                "Drop it or rename it there.");
  }
  const bool is_foreign = is_foreign_for(context, oid, relation);
  TargetTable& record =
      context.tables.edit(oid) = {.name = table.name,
                                  .attachment = context.source.attachments({oid})[oid],
                                  .is_partitioned = relation.is_partitioned(),
                                  .is_partition = relation.is_partition,
                                  .is_view = relation.kind == "m",
                                  .has_foreign_rows = is_foreign};
  if (!record.attachment.bound.empty()) context.new_tables.insert(oid);
  note_columns(record, table.schema);
}

// Whether the table of its record is still the one to follow.
bool is_still_usable(Context& context, Oid oid, bool is_for_copy) {
  const TargetTable& known = context.tables.at(oid);
  if (!is_for_copy && known.left_at == 0) return true;
  const std::optional<Relation> relation = Relation::find(context.target, known.name);
  if (!relation) return false;
  // The options may now send partitions under another name than when it was made.
  if (known.is_created && known.is_partitioned != !partition_key_for(context, oid).empty()) {
    detach_children(context, oid);
    const TableName spare = context.target.spare_name(known.name);
    warn(fmt::format("{} is made anew, since its partitions are now sent in another way",
                     known.name.label()),
         fmt::format("The earlier table is now {}. Move any views and indexes of yours from there.",
                     spare.label()));
    rename_table(context, oid, spare);
    return false;
  }
  if (known.left_at == 0) return true;
  const bool is_foreign = is_foreign_for(context, oid, *relation);
  TargetTable& record = context.tables.edit(oid);
  record.has_foreign_rows = is_foreign;
  record.left_at = 0;
  record.is_stale = false;
  return true;
}

}  // namespace

void follow_table(Context& context, const Table& table, bool is_for_copy) {
  const Oid oid = table.schema.oid;
  if (context.tables.find(oid) != nullptr && !is_still_usable(context, oid, is_for_copy)) {
    drop_staging(context, oid);
    context.tables.erase(oid);
  }
  const TargetTable* known = context.tables.find(oid);
  if (known == nullptr || known->name != table.name) make_way(context, table.name);
  if (known != nullptr && known->name != table.name) rename_table(context, oid, table.name);
  if (known == nullptr) {
    const std::optional<Relation> relation = Relation::find(context.target, table.name);
    if (relation) adopt_table(context, table, *relation);
    if (!relation) follow_types(context, table.schema, is_for_copy);
    if (!relation) return create_table(context, table);
  }
  if (context.tables.at(oid).is_view) {
    context.tables.edit(oid).schema = table.schema;
    return;
  }
  follow_types(context, table.schema, is_for_copy);
  follow_columns(context, table.schema);
}

void refuse_foreign_rows(Context& context, Oid oid, const Relation& relation) {
  const TargetTable& table = context.tables.at(oid);
  if (context.notes.replaceable.contains(oid)) return;
  const bool is_in_doubt = table.has_foreign_rows || table.rows == Rows::kNone;
  if (is_in_doubt && holds_foreign_rows(context, relation)) throw has_foreign_rows(table.name);
}

// Its partitions may have been detached first, and those that were not have their own ends.
void drop_table(Context& context, Oid oid) {
  Target& target = context.target;
  drop_staging(context, oid);
  const TargetTable table = context.tables.at(oid);
  const std::optional<Relation> relation = Relation::find(target, table.name);
  const bool is_whole_tree = relation && relation->is_partitioned() && table.rows != Rows::kNone;
  const bool is_unwritten = table.rows == Rows::kNone && !table.is_view;
  context.tables.erase(oid);
  if (!relation) return;
  const std::string rows = (is_whole_tree ? "" : "ONLY ") + table.name.label() + " t";
  const bool is_users =
      table.is_view
          ? !is_brought(context, *relation)
          : table.has_foreign_rows ||
                has_rows(target, rows, is_unwritten ? "true" : has_extra_value(table, *relation));
  if (is_users) {
    if (table.is_partition) target.attempt([&] { detach(target, table.name); });
    return warn(
        fmt::format("{} has been dropped in the source, and stays in the target, where it "
                    "has data that the command did not write",
                    table.name.label()));
  }
  const Rejection rejection = target.attempt([&] {
    for (const TableName& child : children_of(target, *relation)) {
      if (!is_whole_tree) detach(target, child);
    }
    drop_with_dependents(context,
                         fmt::format("DROP {} {}", table.is_view ? "MATERIALIZED VIEW" : "TABLE",
                                     table.name.label()));
  });
  if (!rejection) return;
  if (!is_unwritten && !table.is_view) empty_tables(target, {relation->alone()});
  warn(fmt::format("{} has been dropped in the source, and only emptied in the target: {}",
                   table.name.label(), rejection->what()));
}

// A subtransaction's id is later than those of all rows that have been written so far.
void leave_table(Context& context, Oid oid) {
  drop_staging(context, oid);
  const Result now = context.target.write(
      "SAVEPOINT mark; INSERT INTO wal2json.requests VALUES (0); RELEASE mark;"
      "DELETE FROM wal2json.requests WHERE oid = 0 RETURNING txid_current() +"
      " ((xmin::text::int8 - txid_current()) & 4294967295) AS xid");
  context.tables.edit(oid).left_at = now.number(0, "xid");
}

// TRUNCATE is refused where a foreign key points at the table, even though that is not checked.
void empty_tables(Target& target, const std::vector<std::string>& tables) {
  if (tables.empty()) return;
  target.write_one_of({fmt::format("TRUNCATE {}", fmt::join(tables, ", ")),
                       fmt::format("DELETE FROM {}", fmt::join(tables, "; DELETE FROM "))});
}

}  // namespace wal2json::command::postgres
