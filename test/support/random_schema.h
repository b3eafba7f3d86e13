#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/connection.h"
#include "support/random.h"
#include "support/random_types.h"

namespace wal2json::test {

struct TableName {
  std::string schema;
  std::string table;

  std::string sql() const { return quote_identifier(schema) + '.' + quote_identifier(table); }
};

struct Column {
  std::string name;
  Type type;
  std::string default_sql;  // empty for none
  bool not_null = false;
  bool is_key = false;        // may be part of a key, and so is never dropped or retyped
  bool is_generated = false;  // from default_sql, and so is never written

  std::string definition() const;
};

// Every table has a bigint column "id" among its keys. Writers keep it unique, which is all that
// its constraints need.
struct Table {
  TableName name;
  std::vector<Column> columns;
  std::vector<TableName> partitions;
  bool has_primary_key = false;

  // The tables that hold its rows.
  std::vector<TableName> leaves() const {
    return partitions.empty() ? std::vector{name} : partitions;
  }
};

struct SchemaLimits {
  // A table with a primary key keeps the default replica identity.
  bool primary_key_is_identity = false;
};

// Creates random types and tables in an empty database, alters them, and tracks what there is.
// Types and default expressions have names that wal2json 2.5 can write as valid JSON; schemas,
// tables, columns and enum labels have any.
class RandomSchema {
 public:
  RandomSchema(Connection& connection, Random& random, SchemaLimits limits = {});

  // After rolling back alter_table(), assign the earlier value.
  std::vector<Table> tables;

  // Every name that a table or partition has had.
  const std::vector<TableName>& names_used() const { return names_used_; }

  // One random change to the tables. It can run inside a transaction.
  void alter_table();
  // One random change to a type or a sequence. It must not be rolled back.
  void alter_dependency();

 private:
  std::string new_name();
  std::string new_plain_name();
  TableName new_table_name();

  void create_enum();
  void create_domain();
  void create_composite();
  Type random_type();
  Column random_column();
  Column random_key_column();
  Column column_with_default();

  void create_table();
  void create_partitions(Table& table);
  std::string random_key(const Table& table);
  void add_primary_key(Table& table);
  void set_replica_identity(const Table& table);
  void rename_table(Table& table);
  void alter_column(Table& table);

  struct Enum {
    size_t position;  // in user_types_
    std::shared_ptr<std::vector<std::string>> labels;
  };

  Connection& connection_;
  Random& random_;
  SchemaLimits limits_;
  std::vector<Type> builtin_types_;
  std::vector<Type> user_types_;
  std::vector<Enum> enums_;
  std::string sequence_;
  std::vector<TableName> names_used_;
  int names_made_ = 0;
};

}  // namespace wal2json::test
