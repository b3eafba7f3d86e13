#include "command/destinations/postgres/columns.h"

#include <ranges>
#include <regex>

#include "command/destinations/postgres/collations.h"
#include "command/destinations/postgres/dependents.h"
#include "command/destinations/postgres/extra_values.h"
#include "command/destinations/postgres/keys.h"
#include "command/destinations/postgres/partitions.h"
#include "command/destinations/postgres/types.h"
#include "command/destinations/postgres/unsent_columns.h"
#include "command/model/value_text.h"

namespace wal2json::command::postgres {
namespace {

using Generated = Column::Generated;

// A name may have 63 bytes.
constexpr size_t kLongestStem = 54;

std::string_view identity_kind(const Column& column) {
  return column.generated == Generated::kIdentityAlways ? "ALWAYS" : "BY DEFAULT";
}

// Without this clause the column takes the source's values, which is as right.
std::string computation_of(Context& context, const TableSchema& schema, const Column& column) {
  const std::string expression = context.source.computation(schema, column);
  return expression.empty() ? "" : fmt::format(" GENERATED ALWAYS AS ({}) STORED", expression);
}

std::vector<uint64_t> positions_at(const TableSchema& schema, const std::vector<size_t>& places) {
  std::vector<uint64_t> positions(places.size());
  std::ranges::transform(places, positions.begin(),
                         [&](size_t index) { return schema.columns[index].position; });
  return positions;
}

// Whatever else may look like a call of nextval is only taken for a name, and quoted.
void create_sequences_in(Target& target, const std::string& expression) {
  static const std::regex kCall(R"(nextval\('((?:[^']|''){1,300})'::regclass\))");
  for (auto call = std::sregex_iterator(expression.begin(), expression.end(), kCall);
       call != std::sregex_iterator(); ++call) {
    const TableName name =
        TableName::from_sql(std::regex_replace(call->str(1), std::regex("''"), "'"));
    if (name.schema.empty() || Relation::find(target, name)) continue;
    target.create_schema(name.schema);
    target.write("CREATE SEQUENCE " + name.label());
  }
}

class ColumnFollower {
 public:
  ColumnFollower(Context& context, const TableSchema& schema)
      : context_(context), target_(context.target), schema_(schema) {}

  void run() {
    const std::set<uint64_t> placed = place_columns();
    const std::set<uint64_t> newly_sent = take_over_unsent();
    drop_expressions(newly_sent);
    follow_keys();
    drop_columns();
    rename_columns();
    for (const Column& column : schema_.columns) {
      const Column* old = old_.at_position(column.position);
      const bool is_there =
          table_.columns.contains(column.position) && relation_.column(column.name) != nullptr;
      if (is_there && old != nullptr) {
        alter_column(*old, column);
      } else if (relation_.column(column.name) == nullptr) {
        add_column(column);
      } else if (newly_sent.contains(column.position)) {
        take_newly_sent(column);
      } else if (placed.contains(column.position)) {
        take_from_relative(column);
      } else if (old == nullptr) {
        adopt_column(column);
      }
      table_.columns[column.position] = column.name;
    }
    table_.schema = schema_;
  }

 private:
  void reload() { relation_ = Relation::get(target_, table_.name); }

  std::string altering(const Relation& relation, const std::string& action) const {
    return fmt::format("ALTER TABLE {} {}", relation.name.label(), action);
  }

  void leave_former_family() {
    if (!relation_.has_relatives || std::exchange(has_checked_family_, true)) return;
    detach_departed(context_);
    reload();
  }

  // The table that a change to this column must be made in. It reaches that table's whole family.
  Relation owner_of(const std::string& column) {
    leave_former_family();
    Relation owner = owner_of_column(target_, relation_, column);
    members_.assign(1, schema_.oid);
    has_others_rows_ = table_.has_foreign_rows;
    const bool is_whole_tree = relation_.is_partitioned() && !context_.is_parent(table_);
    if (owner.oid == relation_.oid && (!owner.has_relatives || is_whole_tree)) return owner;
    for (const TableName& name : family_of(target_, owner)) note_member(name);
    return owner;
  }

  // For a change that takes values away. A relative that has left the stream must keep its own, and
  // must not hold the others up, so the two part.
  Relation owner_without_leavers(const std::string& column) {
    owner_of(column);
    for (const Oid member : members_) {
      const TargetTable& relative = context_.tables.at(member);
      if (relative.left_at == 0 || !has_rows(target_, "ONLY " + relative.name.label())) continue;
      const std::vector<TableName> below =
          family_of(target_, Relation::get(target_, relative.name));
      TargetTable& child =
          std::ranges::count(below, table_.name) > 0 ? table_ : context_.tables.edit(member);
      detach(target_, child.name);
      child.attachment = {};
      child.is_partition = false;
      reload();
    }
    return owner_of(column);
  }

  void note_member(const TableName& name) {
    const Oid member = context_.tables.named(name);
    if (member == schema_.oid) return;
    if (member != 0) members_.push_back(member);
    if (member != 0 && context_.tables.at(member).left_at == 0) {
      context_.awaited.insert(member);
    } else {
      has_others_rows_ |= has_rows(target_, "ONLY " + name.label());
    }
  }

  void rename_in_records(const std::string& from, const std::string& to) {
    for (const Oid member : members_) {
      for (auto& [position, name] : context_.tables.edit(member).columns)
        name = name == from ? to : name;
    }
  }

  // A child by inheritance that has the column in its own right keeps it.
  void forget_in_records(const std::string& name) {
    for (const Oid member : members_) {
      TargetTable& record = context_.tables.edit(member);
      const bool may_keep_it = member != schema_.oid && !record.is_partition;
      if (may_keep_it && Relation::get(target_, record.name).column(name) != nullptr) continue;
      std::erase_if(record.columns, [&](const auto& column) { return column.second == name; });
    }
  }

  // A relative that is not in the stream must still know which of its columns are the source's.
  void note_in_relatives(const std::string& name) {
    for (const Oid member : members_) {
      std::map<uint64_t, std::string>& columns = context_.tables.edit(member).columns;
      if (member == schema_.oid || std::ranges::count(std::views::values(columns), name) > 0)
        continue;
      uint64_t position = TargetTable::kUnplaced;
      while (columns.contains(position)) ++position;
      columns[position] = name;
    }
  }

  // Gives the positions of those that note_in_relatives() has left. The rest are not sent.
  std::set<uint64_t> place_columns() {
    std::set<uint64_t> placed;
    std::erase_if(table_.columns, [&](const auto& known) {
      if (known.first < TargetTable::kUnplaced) return false;
      const auto column = std::ranges::find(schema_.columns, known.second, &Column::name);
      return column != schema_.columns.end() && !table_.columns.contains(column->position) &&
             placed.insert(column->position).second;
    });
    return placed;
  }

  // Gives the positions of the unsent columns that have lost their expressions, and so are sent
  // now.
  std::set<uint64_t> take_over_unsent() {
    std::set<uint64_t> positions;
    for (const Column& column : schema_.columns) {
      auto computed = table_.computed.extract(column.position);
      if (computed && table_.columns.insert(std::move(computed)).inserted)
        positions.insert(column.position);
    }
    return positions;
  }

  // This goes first, since an expression keeps its inputs from being dropped or retyped.
  void drop_expressions(const std::set<uint64_t>& newly_sent) {
    for (const Column& column : schema_.columns) {
      const Column* old = old_.at_position(column.position);
      const bool was_generated = old != nullptr ? old->generated == Generated::kStored
                                                : newly_sent.contains(column.position);
      if (was_generated && column.generated != Generated::kStored &&
          table_.columns.contains(column.position))
        drop_expression(table_.columns.at(column.position));
    }
  }

  void drop_expression(const std::string& name) {
    const Relation::Column* present = relation_.column(name);
    if (present == nullptr || !present->is_computed) return;
    target_.write(
        altering(owner_of(name), fmt::format("ALTER {} DROP EXPRESSION", in_quotes(name))));
    reload();
  }

  void take_newly_sent(const Column& column) {
    alter_column(as_in_target(column), column);
    owner_of(column.name);
    note_in_relatives(column.name);
    finish_new_column(column);
  }

  // The column may have changed since, unless a relative's rows have kept it up to date.
  void take_from_relative(const Column& column) {
    if (context_.is_parent(table_) || !relation_.has_relatives)
      alter_column(as_in_target(column), column);
    if (!context_.is_parent(table_) && lacks_missing_value(column)) fill(relation_.alone(), column);
    finish_new_column(column);
  }

  // Another type is left unknown. A domain that is still to come is tighten()'s job.
  Column as_in_target(Column column) const {
    const Relation::Column& present = *relation_.column(column.name);
    if (present.type != without_domains(column.type).name) column.type.oid = 0;
    column.is_optional = !present.is_required;
    if (present.is_computed) column.generated = Generated::kStored;
    return column;
  }

  void follow_keys() {
    if (positions_at(old_, old_.key) != positions_at(schema_, schema_.key))
      drop_index_on_key(context_, schema_.oid);
    if (positions_at(old_, old_.primary_key) == positions_at(schema_, schema_.primary_key) &&
        (old_.key_is_deferrable == schema_.key_is_deferrable || old_.key != old_.primary_key)) {
      return;
    }
    table_.lacks_key = !schema_.primary_key.empty();
    if (old_.primary_key.empty()) return;
    leave_former_family();
    const Result key = primary_key_in_target(target_, relation_);
    if (key.rows() == 0) return;
    drop_with_dependents(context_,
                         fmt::format("ALTER TABLE {} DROP CONSTRAINT {}", key.text(0, "owner"),
                                     in_quotes(key.text(0, "conname"))));
  }

  bool may_serve_relatives() {
    return relation_.has_relatives &&
           (!context_.is_parent(table_) || has_rows(target_, table_.name.label()));
  }

  // The later ones go first, since they may be computed from the earlier.
  void drop_columns() {
    const std::map<uint64_t, std::string> columns = table_.columns;
    for (const auto& [position, name] : std::views::reverse(columns)) {
      if (schema_.at_position(position) != nullptr) continue;
      if (position >= TargetTable::kUnplaced && may_serve_relatives()) continue;
      const Relation owner = owner_without_leavers(name);
      const std::string drop = "DROP COLUMN IF EXISTS " + in_quotes(name);
      if (has_others_rows_ && members_.size() > 1) {
        throw Error(Error::kTable,
                    fmt::format("dropping its column {} would change rows of {} "
                                "that the command does not keep",
                                in_quotes(name), owner.name.label()),
                    "Drop the column in the target.");
      }
      drop_unsent_columns_made_from(context_, owner, name);
      drop_with_dependents(context_, altering(owner, drop));
      if (owner.oid != relation_.oid && !relation_.is_partition)
        drop_with_dependents(context_, altering(relation_, drop));
      forget_in_records(name);
      table_.loose_columns.erase(position);
      reload();
    }
  }

  // Two may be swapped, so each first gets a spare name.
  void rename_columns() {
    for (const bool is_final : {false, true}) {
      for (const Column& column : schema_.columns) {
        const auto known = table_.columns.find(column.position);
        if (known == table_.columns.end() || known->second == column.name) continue;
        const std::string from = known->second;
        const std::string to =
            is_final ? column.name : fmt::format("wal2json renames {}", column.position);
        if (relation_.column(from) == nullptr) continue;
        target_.write(altering(owner_of(from),
                               fmt::format("RENAME {} TO {}", in_quotes(from), in_quotes(to))));
        rename_in_records(from, to);
        reload();
      }
    }
  }

  std::string missing_value_of(const Column& column) {
    if (!column.has_missing_value) return "NULL";
    TableSchema one{.columns = {column}};
    context_.source.look_up_delimiters(one);
    std::string text;
    append_text({Cell::Kind::kValue, column.is_missing_value_text, column.missing_value},
                one.columns.front().type, text);
    return target_.literal(text);
  }

  // Older rows get the value that they have in the source, and no default is evaluated here. Where
  // a domain refuses NULL, the source is about to send all rows again, and tighten() then gives the
  // column that domain.
  void add_column(const Column& column) {
    const Relation owner = owner_of(column.name);
    const std::string name = in_quotes(column.name);
    const std::string collation = context_.source.collations(schema_.oid)[column.position];
    const auto add = [&](const DataType& type, const std::string& clauses) {
      return altering(owner,
                      fmt::format("ADD {} {}{}", name, name_of_type(context_, type), clauses));
    };
    const std::string computation = computation_of(context_, schema_, column);
    if (!computation.empty()) {
      detach_leavers(context_, owner);
      follow_collations(context_, owner.name);
    }
    const Rejection rejection = computation.empty()
                                    ? Rejection()
                                    : target_.attempt(add(column.type, collation + computation));
    if (rejection) {
      warn(fmt::format(
          "column {} of {} takes the source's values, and is not generated in the target: {}", name,
          owner.name.label(), rejection->what()));
    }
    if (computation.empty() || rejection) {
      const bool is_required = column.has_missing_value && !column.is_optional;
      const std::string fill =
          fmt::format("{} DEFAULT {}; {}", is_required ? " NOT NULL" : "", missing_value_of(column),
                      altering(owner, "ALTER " + name + " DROP DEFAULT"));
      target_.write_one_of({add(column.type, collation + fill), add(column.type, fill),
                            add(without_domains(column.type), fill)});
    }
    reload();
    note_in_relatives(column.name);
    finish_new_column(column);
  }

  // The user has added it in the target first. If it has values of the user's, it makes way.
  void adopt_column(const Column& column) {
    const Relation::Column present = *relation_.column(column.name);
    const bool is_in_use = present.is_inherited && is_from_source(context_, relation_, column.name);
    const bool is_computed_alike = present.is_computed && column.generated == Generated::kStored;
    if (is_in_use || is_computed_alike || context_.is_parent(table_))
      return finish_new_column(column);
    const Relation owner = owner_of(column.name);
    const std::string rows = present.is_inherited ? owner.name.label() : relation_.alone();
    const std::string is_users = fmt::format("num_nonnulls({}) > 0 AND {}", in_quotes(column.name),
                                             differs_from_missing(column));
    if (present.is_computed || has_rows(target_, rows, is_users)) {
      make_way(owner, column.name);
      return add_column(column);
    }
    fill(rows, column);
    note_in_relatives(column.name);
    finish_new_column(column);
  }

  std::string differs_from_missing(const Column& column) {
    return fmt::format("{}::text IS DISTINCT FROM CAST({} AS {})::text", in_quotes(column.name),
                       missing_value_of(column), relation_.column(column.name)->type);
  }

  void fill(const std::string& rows, const Column& column) {
    target_.write(fmt::format("UPDATE {} SET {} = {} WHERE {}", rows, in_quotes(column.name),
                              missing_value_of(column), differs_from_missing(column)));
  }

  // The relative that brought the column had none to give, if it was rewritten in the source.
  bool lacks_missing_value(const Column& column) {
    constexpr std::string_view kIsFilled =
        "SELECT FROM pg_attribute WHERE attrelid = {} AND attname = {} AND atthasmissing";
    return column.has_missing_value && !relation_.column(column.name)->is_computed &&
           target_.read(fmt::format(kIsFilled, relation_.oid, target_.literal(column.name)))
                   .rows() == 0;
  }

  void make_way(const Relation& owner, const std::string& column) {
    std::string spare;
    for (int number = 1; spare.empty() || relation_.column(spare) != nullptr; ++number)
      spare = fmt::format("{}_old_{}", column.size() < kLongestStem ? column : "column", number);
    target_.write(
        altering(owner, fmt::format("RENAME {} TO {}", in_quotes(column), in_quotes(spare))));
    warn(fmt::format("the source has given {} a column {}, so the target's own is now {}",
                     owner.name.label(), in_quotes(column), in_quotes(spare)));
    reload();
  }

  void finish_new_column(const Column& column) {
    if (column.default_expression) set_default(context_, table_.name, column);
    if (!column.is_optional || column.type.kind == DataType::Kind::kDomain)
      table_.loose_columns.insert(column.position);
  }

  void alter_column(const Column& old, const Column& column) {
    const std::string alter = "ALTER " + in_quotes(column.name);
    const bool is_retyped = old.type.oid != column.type.oid ||
                            name_of_type(context_, old.type) != name_of_type(context_, column.type);
    follow_generation(old, column);
    if (is_retyped) change_type(column);
    if (is_retyped || old.default_expression != column.default_expression ||
        old.generated != column.generated) {
      set_default(context_, table_.name, column);
    }
    if (old.is_optional && !column.is_optional) table_.loose_columns.insert(column.position);
    if (!old.is_optional && column.is_optional) {
      if (!target_.attempt(altering(relation_, alter + " DROP NOT NULL"))) return;
      target_.write(altering(owner_of(column.name), alter + " DROP NOT NULL"));
    }
  }

  void follow_generation(const Column& old, const Column& column) {
    const Relation::Column present = *relation_.column(column.name);
    const std::string alter = "ALTER " + in_quotes(column.name);
    if (column.is_identity() && old.generated != column.generated)
      table_.loose_columns.insert(column.position);
    if (old.is_identity() && !column.is_identity() && present.is_identity)
      target_.attempt(altering(relation_, alter + " DROP IDENTITY"));
    if (old.generated == Generated::kStored && column.generated != Generated::kStored)
      drop_expression(column.name);
  }

  // Where a cast fails, the source has rewritten the table, and is about to send all its rows.
  void change_type(const Column& column) {
    const std::string type = name_of_type(context_, column.type);
    const Relation::Column present = *relation_.column(column.name);
    if (present.type == type || present.type == column.type.name) return;
    const Relation owner = owner_without_leavers(column.name);
    const std::string name = in_quotes(column.name);
    std::string collation = context_.source.collations(schema_.oid)[column.position];
    if (target_.attempt("SELECT ''" + collation)) collation.clear();  // the target lacks it
    const std::string undefault = present.is_computed || present.is_identity
                                      ? ""
                                      : fmt::format("ALTER {} DROP DEFAULT, ", name);
    const auto change = [&](std::string_view before, std::string_view value) {
      return altering(owner, fmt::format("{}{}ALTER {} TYPE {}{}{}", undefault, before, name, type,
                                         collation, present.is_computed ? "" : value));
    };
    const std::string by_cast = change("", fmt::format(" USING {}::{}", name, type));
    if (target_.attempt(by_cast)) {
      drop_dependents_of(context_, owner, column.name);
      drop_unsent_columns_made_from(context_, owner, column.name);
      if (const Rejection rejection = target_.attempt(by_cast)) {
        if (has_others_rows_) throw ServerError(*rejection);
        const std::string to_null =
            change(fmt::format("ALTER {} DROP NOT NULL, ", name), " USING NULL");
        if (target_.attempt(to_null)) {
          for (const Oid member : members_) save_extra_values(context_, member);
          target_.write(
              fmt::format("DELETE FROM {}; {}", owner.name.label(), change("", " USING NULL")));
        }
      }
    }
    for (const Oid member : members_) restore_after_retyping(member, column.name);
    reload();
  }

  // The others may have had their own schemas already.
  void restore_after_retyping(Oid member, const std::string& name) {
    TargetTable& table = context_.tables.edit(member);
    for (const auto& [position, known] : table.columns) {
      if (known == name) table.loose_columns.insert(position);
    }
  }

  Context& context_;
  Target& target_;
  const TableSchema& schema_;
  TargetTable& table_ = context_.tables.edit(schema_.oid);
  const TableSchema old_ = table_.schema;
  Relation relation_ = Relation::get(target_, table_.name);
  bool has_checked_family_ = false;

  // Of the family that owner_of() was last asked about.
  std::vector<Oid> members_;
  bool has_others_rows_ = false;
};

}  // namespace

std::string table_definition(Context& context, const TableSchema& schema, bool computes_columns) {
  std::map<uint64_t, std::string> collations = context.source.collations(schema.oid);
  std::string items;
  for (const Column& column : schema.columns) {
    add_item(items,
             fmt::format("{} {}{}", in_quotes(column.name), name_of_type(context, column.type),
                         column.is_optional ? "" : " NOT NULL"));
    if (!computes_columns) continue;
    items += collations[column.position] + computation_of(context, schema, column);
    if (column.is_identity())
      items += fmt::format(" GENERATED {} AS IDENTITY", identity_kind(column));
  }
  if (!schema.primary_key.empty()) add_item(items, primary_key_of(schema));
  return items;
}

void set_default(Context& context, const TableName& table, const Column& column) {
  if (column.generated != Generated::kNo) return;
  Target& target = context.target;
  const std::string alter =
      fmt::format("ALTER TABLE ONLY {} ALTER {}", table.label(), in_quotes(column.name));
  const Rejection rejection = target.attempt([&] {
    if (!column.default_expression) return void(target.write(alter + " DROP DEFAULT"));
    create_sequences_in(target, *column.default_expression);
    target.write(fmt::format("{} SET DEFAULT ({})", alter, *column.default_expression));
  });
  if (!rejection) return;
  warn(fmt::format("column {} of {} has not got its default in the target: {}",
                   in_quotes(column.name), table.label(), rejection->what()),
       "Its rows are copied all the same. --whole-schema brings the functions too.");
}

void follow_columns(Context& context, const TableSchema& schema) {
  retire_unsent_columns(context, schema.oid);
  ColumnFollower(context, schema).run();
}

// A partition has an identity only through its parent, if at all.
void tighten(Context& context, Oid oid) {
  Target& target = context.target;
  TargetTable& table = context.tables.edit(oid);
  const Relation relation = Relation::get(target, table.name);
  const std::string alter = "ALTER TABLE " + table.name.label();
  for (const uint64_t position : std::exchange(table.loose_columns, {})) {
    const Column* column = table.schema.at_position(position);
    const Relation::Column* present = column ? relation.column(column->name) : nullptr;
    if (present == nullptr) continue;
    const std::string of_column = fmt::format("{} ALTER {}", alter, in_quotes(column->name));
    if (column->type.kind == DataType::Kind::kDomain &&
        present->type == without_domains(column->type).name) {
      target.write(fmt::format("ALTER TABLE {} ALTER {} TYPE {}",
                               owner_of_column(target, relation, column->name).name.label(),
                               in_quotes(column->name), name_of_type(context, column->type)));
    }
    if (column->is_optional) continue;
    if (!present->is_required) target.write(of_column + " SET NOT NULL");
    if (!column->is_identity()) continue;
    target.attempt(
        present->is_identity
            ? fmt::format("{} SET GENERATED {}", of_column, identity_kind(*column))
            : fmt::format("{} ADD GENERATED {} AS IDENTITY", of_column, identity_kind(*column)));
  }
  if (std::exchange(table.lacks_key, false) && primary_key_in_target(target, relation).rows() == 0)
    target.write(fmt::format("{} ADD {}", alter, primary_key_of(table.schema)));
}

}  // namespace wal2json::command::postgres
