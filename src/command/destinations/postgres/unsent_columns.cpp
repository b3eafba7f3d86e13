#include "command/destinations/postgres/unsent_columns.h"

#include <ranges>

#include "command/destinations/postgres/dependents.h"
#include "command/destinations/postgres/partitions.h"

namespace wal2json::command::postgres {
namespace {

using UnsentColumn = SourceCatalog::UnsentColumn;

class UnsentFollower {
 public:
  UnsentFollower(Context& context, Oid oid)
      : context_(context),
        table_(context.tables.edit(oid)),
        wanted_(context.source.describe_unsent(oid, context.unsent_columns(oid))) {}

  void retire() {
    std::erase_if(table_.computed, [&](const auto& known) { return !is_ours(known.second); });
    for (const auto& [id, name] : std::map(table_.computed)) {
      if (std::ranges::count(wanted_, id, &UnsentColumn::id) == 0) drop(id, name);
    }
    // Two may be swapped, so each first gets a spare name.
    for (const bool is_final : {false, true}) {
      for (const UnsentColumn& column : wanted_) {
        const auto known = table_.computed.find(column.id);
        if (known == table_.computed.end() || known->second == column.name) continue;
        const std::string to = is_final ? column.name : "wal2json renames " + column.id;
        if (relation_.column(to) == nullptr) rename(known->second, to);
      }
    }
  }

  // One that is there already is from --whole-schema, a parent or the user.
  void add_missing() {
    for (const UnsentColumn& column : wanted_) {
      if (table_.computed.contains(column.id)) continue;
      if (relation_.column(column.name) == nullptr && !relation_.is_partition) add(column);
      if (!is_ours(column.name)) continue;
      std::erase_if(table_.computed,
                    [&](const auto& known) { return known.second == column.name; });
      table_.computed[column.id] = column.name;
    }
  }

 private:
  bool is_ours(const std::string& name) const {
    const Relation::Column* present = relation_.column(name);
    return present != nullptr && present->is_computed &&
           std::ranges::count(std::views::values(table_.columns), name) == 0;
  }

  // The action reaches the table's whole family, which must first be as it is in the source.
  std::string altering(const std::string& action) {
    if (relation_.has_relatives) detach_departed(context_);
    return fmt::format("ALTER TABLE {} {}", table_.name.label(), action);
  }

  void reload() { relation_ = Relation::get(context_.target, table_.name); }

  // An inherited one waits for its parent to drop it, or for the two to part.
  void drop(const std::string& id, const std::string& name) {
    if (relation_.column(name)->is_inherited) return;
    table_.computed.erase(id);
    drop_with_dependents(context_, altering("DROP " + in_quotes(name)));
    reload();
  }

  void rename(std::string& name, const std::string& to) {
    if (relation_.column(name)->is_inherited) return;
    context_.target.write(altering(fmt::format("RENAME {} TO {}", in_quotes(name), in_quotes(to))));
    name = to;
    reload();
  }

  // It waits for a schema that has the columns which it is computed from.
  void add(const UnsentColumn& column) {
    const std::string expression = context_.source.computation(
        table_.schema, {.position = column.position, .generated = Column::Generated::kStored});
    if (expression.empty()) return;
    detach_leavers(context_, relation_);
    context_.target.write(
        altering(fmt::format("ADD {} {} GENERATED ALWAYS AS ({}) STORED", in_quotes(column.name),
                             column.definition, expression)));
    reload();
  }

  Context& context_;
  TargetTable& table_;
  const std::vector<UnsentColumn> wanted_;
  Relation relation_ = Relation::get(context_.target, table_.name);
};

}  // namespace

void retire_unsent_columns(Context& context, Oid oid, const Relation& relation) {
  if (!context.unsent_columns) return;
  std::set<Oid> owners{oid};
  for (const Relation::Column& column : relation.columns) {
    if (column.is_computed && column.is_inherited)
      owners.insert(
          context.tables.named(owner_of_column(context.target, relation, column.name).name));
  }
  for (const Oid owner : owners) {
    const TargetTable* table = context.tables.find(owner);
    if (table != nullptr && !table->computed.empty()) UnsentFollower(context, owner).retire();
  }
}

void follow_unsent_columns(Context& context, Oid oid) {
  UnsentFollower follower(context, oid);
  follower.retire();
  follower.add_missing();
}

void drop_unsent_columns_made_from(Context& context, const Relation& owner,
                                   const std::string& column) {
  constexpr std::string_view kMadeFrom = R"(
    SELECT made.attname FROM pg_attribute used JOIN pg_attrdef ON adrelid = used.attrelid
      JOIN pg_attribute made ON (made.attrelid, made.attnum) = (adrelid, adnum)
    WHERE adrelid = {}::regclass AND used.attname = {} AND adbin ~ (':varattno ' || used.attnum || ' '))";
  Target& target = context.target;
  std::set<std::string> dropped;
  for (const TableName& member : family_of(target, owner)) {
    const Oid oid = context.tables.named(member);
    if (oid == 0 || context.tables.at(oid).computed.empty()) continue;
    std::map<std::string, std::string>& computed = context.tables.edit(oid).computed;
    const Result found =
        target.read(fmt::format(kMadeFrom, target.literal(member.label()), target.literal(column)));
    for (int row = 0; row < found.rows(); ++row) {
      const std::string name = found.text(row, "attname");
      if (std::ranges::count(std::views::values(computed), name) == 0) continue;
      drop_with_dependents(context,
                           fmt::format("ALTER TABLE {} DROP {}", member.label(), in_quotes(name)));
      dropped.insert(name);
    }
    std::erase_if(computed, [&](const auto& known) { return dropped.contains(known.second); });
  }
}

void drop_unsent_columns_beyond(Context& context, const Relation& parent, Oid child) {
  const TargetTable& table = context.tables.at(child);
  for (const auto& [id, name] : table.computed) {
    if (parent.column(name) != nullptr) continue;
    context.target.write(
        fmt::format("ALTER TABLE {} DROP IF EXISTS {}", table.name.label(), in_quotes(name)));
  }
}

}  // namespace wal2json::command::postgres
