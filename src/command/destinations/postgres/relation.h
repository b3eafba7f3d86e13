#pragma once

// What the target's catalog says of a table now.

#include "command/destinations/postgres/target.h"

namespace wal2json::command::postgres {

struct Relation {
  struct Column {
    std::string name;
    std::string type;        // as in SQL
    std::string loose_type;  // without its modifier, so that a cast to it cuts nothing short
    std::string equals;      // its operator
    bool is_required = false;
    bool is_computed = false;
    bool is_identity = false;
    bool is_identity_always = false;
    bool is_inherited = false;
  };

  // Nothing if nothing has that name. It may be something else than a table.
  static std::optional<Relation> find(Target& target, const TableName& name);

  // Throws an Error of the kind kTable if there is none.
  static Relation get(Target& target, const TableName& name);

  const Column* column(std::string_view name) const;
  bool is_partitioned() const { return kind == "p"; }

  // For a statement about its rows, and not about those of tables that inherit from it.
  std::string alone() const { return (is_partitioned() ? "" : "ONLY ") + name.label(); }

  Oid oid = 0;
  TableName name;
  std::string kind;  // as pg_class has it
  bool is_partition = false;
  bool has_relatives = false;  // a parent or a child
  std::vector<Column> columns;
};

bool has_rows(Target& target, const std::string& table, const std::string& condition = "true");

// The columns "schema" and "name" of each row.
std::vector<TableName> names_in(const Result& result);

// The table itself first, and then its partitions and heirs at any depth.
std::vector<TableName> family_of(Target& target, const Relation& relation);
std::vector<TableName> children_of(Target& target, const Relation& relation);

// The furthest ancestor that it has the column from, or else itself.
Relation owner_of_column(Target& target, const Relation& relation, const std::string& column);

// Of a stored generated column. It is empty for any other.
std::string expression_of(Target& target, const TableName& table, const std::string& column);

// In that table alone. Gives whether it could, which needs PostgreSQL 17.
bool set_expression(Target& target, const TableName& table, const std::string& column,
                    const std::string& expression);

// Takes it out of all its parents.
void detach(Target& target, const TableName& name);

}  // namespace wal2json::command::postgres
