#include "command/destinations/postgres/partitions.h"

#include <ranges>

#include "command/destinations/postgres/tables.h"
#include "command/destinations/postgres/unsent_columns.h"

namespace wal2json::command::postgres {
namespace {

// Those of the parent that no stream fills: the user has added them, or they are unsent.
void add_extra_columns(Context& context, const Relation& child, const Relation& parent) {
  const Result found = context.target.read(fmt::format(
      R"(SELECT attname, concat(format_type(atttypid, atttypmod),
           ' COLLATE ' || nullif(attcollation, 0)::regcollation, CASE WHEN attnotnull THEN ' NOT NULL' END,
           CASE WHEN attgenerated = '' THEN ' DEFAULT ' || pg_get_expr(adbin, adrelid)
             ELSE ' GENERATED ALWAYS AS (' || pg_get_expr(adbin, adrelid) || ') STORED' END) AS definition
         FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
         WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
      parent.oid));
  for (int row = 0; row < found.rows(); ++row) {
    const std::string column = found.text(row, "attname");
    if (child.column(column) != nullptr || is_from_source(context, parent, column)) continue;
    context.target.write(fmt::format("ALTER TABLE {} ADD {} {}", child.name.label(),
                                     in_quotes(column), found.text(row, "definition")));
  }
}

// The server lets only a table with its parent's checks be attached, and from 17 none with an
// identity of its own.
void make_fit(Target& target, const Relation& child, const Relation& parent) {
  const Result checks = target.read(
      fmt::format("SELECT conname, pg_get_constraintdef(oid) AS definition FROM pg_constraint"
                  " WHERE conrelid = {} AND contype = 'c'"
                  " AND conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = {})",
                  parent.oid, child.oid));
  const std::string alter = "ALTER TABLE " + child.name.label();
  for (int row = 0; row < checks.rows(); ++row) {
    target.write(fmt::format("{} ADD CONSTRAINT {} {}", alter,
                             in_quotes(checks.text(row, "conname")),
                             checks.text(row, "definition")));
  }
  for (const Relation::Column& column : child.columns) {
    if (column.is_identity && target.major() >= 17)
      target.write(fmt::format("{} ALTER {} DROP IDENTITY", alter, in_quotes(column.name)));
  }
}

void attach(Context& context, Oid oid, const Attachment& attachment) {
  const TableName& name = context.tables.at(oid).name;
  Target& target = context.target;
  const Relation parent = Relation::get(target, context.tables.at(attachment.parent).name);
  const Relation child = Relation::get(target, name);
  if (attachment.bound.empty()) {
    target.attempt([&] {
      add_extra_columns(context, child, parent);
      target.write(fmt::format("ALTER TABLE {} INHERIT {}", name.label(), parent.name.label()));
    });
  } else if (!parent.is_partitioned()) {
    warn(fmt::format("{} is not partitioned in the target, so the rows of {} are in a table of "
                     "their own",
                     parent.name.label(), name.label()),
         "To have them in the parent, add -o partition-root.");
  } else if (!child.is_partition) {
    drop_unsent_columns_beyond(context, parent, oid);
    add_extra_columns(context, child, parent);
    make_fit(target, child, parent);
    target.write(fmt::format("ALTER TABLE {} ATTACH PARTITION {} {}", parent.name.label(),
                             name.label(), attachment.bound));
  }
}

// Makes or alters a parent to match one of its partitions. Those that the options do not select
// stay out of the target.
void follow_parent(Context& context, Oid oid, const TableSchema& partition) {
  const std::optional<Table> parent = context.source.parent_like(oid, partition);
  if (!parent || !context.options.filters.selects_table(parent->name.schema, parent->name.table))
    return;
  // The catalog may be ahead of the stream, where another table still has that name.
  const Oid other = context.tables.named(parent->name);
  if (other != 0 && other != oid && context.tables.at(other).left_at == 0) return;
  context.attempt([&] { follow_table(context, *parent, false); });
}

// Where trees are sent under their roots' names, the target has no partitions.
void follow_new_parents(Context& context, const std::map<Oid, Attachment>& today) {
  if (context.is_by_root) return;
  std::set<Oid> tried;
  for (const auto& [oid, attachment] : today) {
    const TargetTable* child = context.tables.find(oid);
    const TargetTable* known = context.tables.find(attachment.parent);
    if (child == nullptr || child->left_at != 0 || attachment.bound.empty()) continue;
    if ((known == nullptr || known->left_at != 0) && tried.insert(attachment.parent).second)
      follow_parent(context, attachment.parent, child->schema);
  }
}

// `top` is SQL for a table of the target's. A leaf that the command does not know is given as 0.
std::vector<Oid> leaves_below(Context& context, const std::string& top) {
  const Result found = context.target.read(
      fmt::format("SELECT nspname, relname FROM pg_partition_tree({}) JOIN pg_class c"
                  " ON c.oid = relid JOIN pg_namespace n ON n.oid = relnamespace WHERE isleaf",
                  top));
  std::vector<Oid> leaves(found.rows());
  for (int row = 0; row < found.rows(); ++row)
    leaves[row] = context.tables.named({found.text(row, "nspname"), found.text(row, "relname")});
  return leaves;
}

bool has_left(Context& context, Oid table) {
  return table != 0 && context.tables.at(table).left_at != 0;
}

// The leaves of a parent's whole tree. Nothing unless the command has made that parent, and they
// have all left the stream.
std::optional<std::vector<Oid>> leavers_around(Context& context, Oid parent) {
  const TargetTable* table = context.tables.find(parent);
  if (table == nullptr || !table->is_created || !context.is_parent(*table)) return std::nullopt;
  const std::optional<Relation> relation = Relation::find(context.target, table->name);
  if (!relation) return std::nullopt;
  const auto leaves = leaves_below(context, fmt::format("pg_partition_root({})", relation->oid));
  const bool is_idle =
      std::ranges::all_of(leaves, [&](Oid leaf) { return has_left(context, leaf); });
  return is_idle ? std::optional(leaves) : std::nullopt;
}

void part_from_parent(Context& context, Oid oid) {
  if (context.target.attempt([&] { detach(context.target, context.tables.at(oid).name); })) return;
  context.tables.edit(oid).attachment = {};
  context.tables.edit(oid).is_partition = false;
}

// One that has left the stream keeps its rows, also those in a range that another has taken since.
void part_from_idle_default(Context& context, const TableName& parent) {
  const std::string top =
      fmt::format("(SELECT partdefid FROM pg_partitioned_table WHERE partrelid = to_regclass({}))",
                  context.target.literal(parent.label()));
  for (const Oid leaf : leaves_below(context, top)) {
    if (has_left(context, leaf)) part_from_parent(context, leaf);
  }
}

// A parent that is not in the stream is altered only along with its partitions, so it falls behind
// while none of those is. They keep the columns that they have.
void renew_idle_parents(Context& context, const std::map<Oid, Attachment>& today,
                        const std::map<Oid, std::string>& failures) {
  std::set<Oid> tried;
  for (const auto& entry : today) {
    const TargetTable* leaf = context.tables.find(entry.first);
    if (leaf == nullptr || leaf->left_at != 0 || leaf->is_stale || leaf->is_partitioned) continue;
    for (auto link = today.find(entry.first); link != today.end();
         link = today.find(link->second.parent)) {
      const Oid parent = link->second.parent;
      if (!failures.contains(link->first) || !tried.insert(parent).second) continue;
      const std::optional<std::vector<Oid>> leavers = leavers_around(context, parent);
      if (!leavers) continue;
      for (const Oid leaver : *leavers) part_from_parent(context, leaver);
      follow_parent(context, parent, leaf->schema);
    }
  }
}

// Such a parent has no rows to miss, and is renewed when it gets a partition.
bool can_wait(Context& context, Oid table) {
  return leavers_around(context, table).has_value();
}

// One that was made under earlier options is no longer kept up to date.
bool is_unselected(Context& context, Oid parent) {
  const std::optional<TableName> name = context.source.name_of(parent);
  return name && !context.options.filters.selects_table(name->schema, name->table);
}

// A table that was dropped while it was not in the stream must give up its range too.
void detach_all_that_differ(Context& context, const std::map<Oid, Attachment>& today) {
  for (const auto& [oid, attachment] : today) {
    const TargetTable* table = context.tables.find(oid);
    if (table != nullptr && table->attachment.parent != 0 && table->attachment != attachment)
      part_from_parent(context, oid);
  }
}

// Gives the cause for each that could not be attached.
std::map<Oid, std::string> attach_all(Context& context, const std::map<Oid, Attachment>& today) {
  std::map<Oid, std::string> failures;
  for (const auto& entry : today) {
    const Attachment& attachment = entry.second;
    const TargetTable* table = context.tables.find(entry.first);
    const TargetTable* parent = context.tables.find(attachment.parent);
    if (table == nullptr || parent == nullptr || table->attachment == attachment) continue;
    if (table->left_at != 0 || parent->left_at != 0 || table->is_stale) continue;
    // It was made before trees went by their roots, and nothing keeps it up to date.
    if (context.is_by_root && parent->is_created && parent->is_partitioned) continue;
    if (const Rejection rejection =
            context.target.attempt([&] { attach(context, entry.first, attachment); })) {
      failures[entry.first] =
          fmt::format("{} could not be attached to {} in the target: {}", table->name.label(),
                      parent->name.label(), rejection->what());
      if (rejection->sqlstate == kFailedCheck) part_from_idle_default(context, parent->name);
    } else {
      TargetTable& attached = context.tables.edit(entry.first);
      attached.attachment = attachment;
      attached.is_partition = parent->is_partitioned && !attachment.bound.empty();
    }
  }
  return failures;
}

}  // namespace

bool is_from_source(Context& context, const Relation& table, const std::string& column) {
  const Relation owner = owner_of_column(context.target, table, column);
  return std::ranges::any_of(family_of(context.target, owner), [&](const TableName& name) {
    const TargetTable* member = context.tables.find(context.tables.named(name));
    return member != nullptr && std::ranges::count(std::views::values(member->columns), column) > 0;
  });
}

std::map<Oid, Attachment> read_attachments(Context& context) {
  const auto oids = std::views::keys(context.tables.all());
  std::map<Oid, Attachment> today = context.source.attachments({oids.begin(), oids.end()});
  for (const auto& [oid, table] : context.tables.all()) {
    if (table.left_at != 0 || context.is_parent(table)) today.try_emplace(oid);
  }
  return today;
}

std::map<Oid, std::string> follow_attachments(Context& context,
                                              const std::map<Oid, Attachment>& today) {
  detach_all_that_differ(context, today);
  follow_new_parents(context, today);
  std::map<Oid, std::string> failures = attach_all(context, today);
  if (failures.empty()) return {};
  renew_idle_parents(context, today, failures);
  failures = attach_all(context, today);
  std::erase_if(failures, [&](const auto& entry) {
    return can_wait(context, entry.first) || is_unselected(context, today.at(entry.first).parent);
  });
  return failures;
}

void detach_leavers(Context& context, const Relation& table) {
  const std::vector<TableName> family = family_of(context.target, table);
  for (const TableName& name : family | std::views::drop(1)) {
    const Oid member = context.tables.named(name);
    if (has_left(context, member) && has_rows(context.target, "ONLY " + name.label()))
      part_from_parent(context, member);
  }
}

void detach_children(Context& context, Oid parent) {
  for (const auto& [oid, table] : context.tables.all()) {
    if (table.attachment.parent == parent) part_from_parent(context, oid);
  }
}

void detach_departed(Context& context) {
  detach_all_that_differ(context, read_attachments(context));
}

}  // namespace wal2json::command::postgres
