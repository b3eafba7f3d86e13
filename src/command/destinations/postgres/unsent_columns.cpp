#include "command/destinations/postgres/unsent_columns.h"

#include <ranges>

#include "command/destinations/postgres/collations.h"
#include "command/destinations/postgres/dependents.h"
#include "command/destinations/postgres/partitions.h"
#include "command/destinations/postgres/types.h"

namespace wal2json::command::postgres {
namespace {

constexpr std::string_view kNotNull = " NOT NULL";

std::string definition_of(const Column& column) {
  return fmt::format("{}{}", column.type.name, column.is_optional ? "" : kNotNull);
}

class UnsentFollower {
 public:
  UnsentFollower(Context& context, Oid oid, UnsentColumns unsent)
      : context_(context), oid_(oid), unsent_(std::move(unsent)) {}

  void retire() {
    std::erase_if(table_.computed, [&](const auto& known) { return !is_ours(known.second); });
    for (const auto& [position, name] : std::map(table_.computed)) {
      // One that has lost its expression stays, until a schema with it has come.
      if (std::ranges::count(unsent_.columns, position, &Column::position) == 0 &&
          std::ranges::count(unsent_.sent, position) == 0) {
        drop(position);
      }
    }
    rename_all();
    for (const Column& column : unsent_.columns) {
      if (table_.computed.contains(column.position)) redefine(column);
    }
    std::erase_if(table_.computed_as,
                  [&](const auto& known) { return !table_.computed.contains(known.first); });
  }

  // One that is there already is from --whole-schema, a parent or the user.
  std::optional<std::string> add_missing() {
    std::optional<std::string> obstacle;
    for (const Column& column : unsent_.columns) {
      if (!table_.computed.contains(column.position)) {
        if (relation_.column(column.name) == nullptr && !is_attached_partition()) add(column);
        if (is_ours(column.name) && override_parent(column)) adopt(column);
      }
      if (table_.computed.contains(column.position)) {
        tighten(column);
      } else if (!obstacle) {
        obstacle = obstacle_to(column);
      }
    }
    return obstacle;
  }

  // Before PostgreSQL 17 the target must drop the column, and gets it back with the next upkeep.
  void follow_expressions() {
    for (const Column& column : unsent_.columns) {
      const auto known = table_.computed.find(column.position);
      if (known == table_.computed.end() || !is_ours(known->second)) continue;
      const std::string name = known->second;
      const std::string expression = context_.source.computation(table_.schema, column);
      if (expression.empty() || expression == expression_of(context_.target, table_.name, name))
        continue;
      if (!set_expression(context_.target, table_.name, name, expression))
        remake(name, "its expression has changed");
    }
  }

 private:
  bool is_streamed(const std::string& name) const {
    return std::ranges::count(std::views::values(table_.columns), name) > 0;
  }

  bool is_ours(const std::string& name) const {
    const Relation::Column* present = relation_.column(name);
    return present != nullptr && present->is_computed && !is_streamed(name);
  }

  // The action reaches the table's whole family, which must first be as it is in the source.
  std::string altering(const std::string& action) {
    if (relation_.has_relatives) detach_departed(context_);
    return fmt::format("ALTER TABLE {} {}", table_.name.label(), action);
  }

  void reload() { relation_ = Relation::get(context_.target, table_.name); }

  void leave_former_parent() {
    if (!relation_.has_relatives || context_.source.attachments({oid_})[oid_] == table_.attachment)
      return;
    detach_departed(context_);
    reload();
  }

  bool is_attached_partition() {
    leave_former_parent();
    return relation_.is_partition;
  }

  // Such a column changes along with its parent's.
  bool is_inherited(const std::string& name) {
    leave_former_parent();
    return relation_.column(name)->is_inherited;
  }

  void forget(Oid table, const std::string& name) {
    std::erase_if(context_.tables.edit(table).computed,
                  [&](const auto& known) { return known.second == name; });
  }

  void drop(uint64_t position) {
    const std::string name = table_.computed.at(position);
    if (!is_inherited(name)) drop_from_family(name);
  }

  // A relative that should still have it gets it back with the next upkeep.
  void drop_from_family(const std::string& name) {
    if (relation_.has_relatives) detach_departed(context_);
    reload();
    const Relation owner = owner_of_column(context_.target, relation_, name);
    drop_with_dependents(
        context_, fmt::format("ALTER TABLE {} DROP {}", owner.name.label(), in_quotes(name)));
    for (const TableName& member : family_of(context_.target, owner)) {
      if (const Oid oid = context_.tables.named(member); oid != 0) forget(oid, name);
    }
    reload();
  }

  void remake(const std::string& name, std::string_view cause) {
    warn(fmt::format("column {} of {} is made anew in the target, without any index of yours: {}",
                     in_quotes(name), table_.name.label(), cause));
    drop_from_family(name);
  }

  // Two may be swapped, so each first gets a spare name.
  void rename_all() {
    for (const bool is_final : {false, true}) {
      for (const Column& column : unsent_.columns) {
        const auto known = table_.computed.find(column.position);
        if (known == table_.computed.end() || known->second == column.name) continue;
        const std::string to =
            is_final ? column.name : fmt::format("wal2json renames unsent {}", column.position);
        if (relation_.column(to) != nullptr || is_inherited(known->second)) continue;
        context_.target.write(
            altering(fmt::format("RENAME {} TO {}", in_quotes(known->second), in_quotes(to))));
        known->second = to;
        reload();
      }
    }
  }

  // In place, so that indexes stay. The target may still have rows that the new type cannot hold,
  // and then the column is made anew.
  void redefine(const Column& column) {
    const std::string name = table_.computed.at(column.position);
    const std::string old =
        std::exchange(table_.computed_as[column.position], definition_of(column));
    if (old == definition_of(column)) return;
    Target& target = context_.target;
    const bool follows_parent = is_inherited(name);
    if (old.ends_with(kNotNull) && column.is_optional)
      target.attempt(fmt::format("ALTER TABLE {} ALTER {} DROP NOT NULL", table_.name.label(),
                                 in_quotes(name)));
    const bool is_retyped =
        old != column.type.name && old != column.type.name + std::string(kNotNull);
    if (is_retyped && !follows_parent &&
        relation_.column(name)->type != name_of_type(context_, column.type)) {
      const std::string retype =
          altering(fmt::format("ALTER {} TYPE {}", in_quotes(name), type_of(column)));
      drop_dependents_of(context_, relation_, name);
      if (const Rejection rejection = target.attempt(retype)) remake(name, rejection->what());
    }
    reload();
  }

  std::string type_of(const Column& column) {
    return name_of_type(context_, column.type) + context_.source.collations(oid_)[column.position];
  }

  // It waits for a schema that has the columns which it is computed from.
  void add(const Column& column) {
    const std::string expression = context_.source.computation(table_.schema, column);
    if (expression.empty()) return;
    detach_leavers(context_, relation_);
    follow_collations(context_, table_.name);
    context_.target.write(
        altering(fmt::format("ADD {} {} GENERATED ALWAYS AS ({}) STORED", in_quotes(column.name),
                             type_of(column), expression)));
    reload();
  }

  // From PostgreSQL 16, a child may have an expression of its own. Gives whether it is right now.
  bool override_parent(const Column& column) {
    if (!differs_from_parent(column)) return true;
    const std::string expression = context_.source.computation(table_.schema, column);
    return expression == expression_of(context_.target, table_.name, column.name) ||
           set_expression(context_.target, table_.name, column.name, expression);
  }

  bool differs_from_parent(const Column& column) const {
    return relation_.column(column.name)->is_inherited &&
           context_.source.overrides_parent(oid_, column.position);
  }

  void adopt(const Column& column) {
    forget(oid_, column.name);
    table_.computed[column.position] = column.name;
    table_.computed_as[column.position] = definition_of(column);
  }

  void tighten(const Column& column) {
    const std::string& name = table_.computed.at(column.position);
    if (column.is_optional || relation_.column(name)->is_required) return;
    context_.target.write(altering(fmt::format("ALTER {} SET NOT NULL", in_quotes(name))));
    reload();
  }

  // Nothing if the column only has to wait, for the stream or for its parent.
  std::optional<std::string> obstacle_to(const Column& column) const {
    const std::string name = in_quotes(column.name);
    if (const Relation::Column* present = relation_.column(column.name)) {
      if (is_ours(column.name))
        return fmt::format(
            "{} has another expression than in the parent, which needs a target of PostgreSQL 17",
            name);
      if (present->is_computed || is_from_source(context_, relation_, column.name))
        return std::nullopt;
      return fmt::format("it has a column {} of its own, which is not generated", name);
    }
    if (!relation_.is_partition) return std::nullopt;
    const std::vector<Column> in_parent = context_.unsent_columns(table_.attachment.parent).columns;
    if (std::ranges::count(in_parent, column.name, &Column::name) > 0) return std::nullopt;
    return fmt::format("{} is generated in the partition, and not in its parent", name);
  }

  Context& context_;
  const Oid oid_;
  const UnsentColumns unsent_;
  TargetTable& table_ = context_.tables.edit(oid_);
  Relation relation_ = Relation::get(context_.target, table_.name);
};

}  // namespace

void retire_unsent_columns(Context& context, Oid oid) {
  if (!context.unsent_columns) return;
  const Relation relation = Relation::get(context.target, context.tables.at(oid).name);
  std::set<Oid> owners{oid};
  for (const Relation::Column& column : relation.columns) {
    if (column.is_computed && column.is_inherited)
      owners.insert(
          context.tables.named(owner_of_column(context.target, relation, column.name).name));
  }
  for (const Oid owner : owners) {
    const TargetTable* table = context.tables.find(owner);
    if (table != nullptr && !table->computed.empty())
      UnsentFollower(context, owner, context.unsent_columns(owner)).retire();
  }
}

std::optional<std::string> follow_unsent_columns(Context& context, Oid oid,
                                                 const UnsentColumns& unsent) {
  UnsentFollower follower(context, oid, unsent);
  follower.retire();
  return follower.add_missing();
}

void follow_unsent_expressions(Context& context, Oid oid) {
  if (context.unsent_columns && !context.tables.at(oid).computed.empty())
    UnsentFollower(context, oid, context.unsent_columns(oid)).follow_expressions();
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
    std::map<uint64_t, std::string>& computed = context.tables.edit(oid).computed;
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
