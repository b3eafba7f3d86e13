#include "support/random_schema.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/random_values.h"
#include "support/text.h"

namespace wal2json::test {
namespace {

constexpr std::array kSchemas = {"public", "public", "shop", "My \"odd\", schema.*"};
constexpr std::array kSchemasOfTypes = {"public.", "shop."};
constexpr size_t kMostTables = 6;
constexpr size_t kMostColumns = 14;

std::string definitions(const std::vector<Column>& columns) {
  std::vector<std::string> parts;
  parts.reserve(columns.size());
  for (const Column& column : columns) parts.push_back(column.definition());
  return '(' + join(parts) + ')';
}

template <typename T>
void insert_anywhere(Random& random, std::vector<T>& items, T item) {
  items.insert(items.begin() + random.between<ptrdiff_t>(0, std::ssize(items)), std::move(item));
}

}  // namespace

std::string Column::definition() const {
  std::string sql = quote_identifier(name) + ' ' + type.sql + (not_null ? " NOT NULL" : "");
  if (is_generated) return sql + " GENERATED ALWAYS AS (" + default_sql + ") STORED";
  return default_sql.empty() ? sql : sql + " DEFAULT " + default_sql;
}

RandomSchema::RandomSchema(Connection& connection, Random& random, SchemaLimits limits)
    : connection_(connection),
      random_(random),
      limits_(limits),
      builtin_types_(builtin_types(connection.server_major())),
      sequence_("counter") {
  for (const char* schema : kSchemas) {
    connection_.exec("CREATE SCHEMA IF NOT EXISTS " + quote_identifier(schema));
  }
  connection_.exec("CREATE SEQUENCE " + sequence_);
  for (int i = 0; i < 2; ++i) {
    create_enum();
    create_domain();
    create_domain();
    create_composite();
  }
  for (int i = 0; i < 4; ++i) create_table();
}

// Names

std::string RandomSchema::new_name() {
  const std::string stem =
      random_.one_in(3) ? random_text(random_, 8) : random_.pick({"n", "Name"});
  return stem + '_' + std::to_string(++names_made_);
}

std::string RandomSchema::new_plain_name() {
  return quote_identifier(random_.pick({"kind", "kind", "Mood", "a b", "тип"}) +
                          std::to_string(++names_made_));
}

TableName RandomSchema::new_table_name() {
  return names_used_.emplace_back(TableName{random_.pick(kSchemas), new_name()});
}

// Types

void RandomSchema::create_enum() {
  const auto labels = std::make_shared<std::vector<std::string>>(3);
  std::vector<std::string> literals;
  for (std::string& label : *labels) literals.push_back(quote_literal(label = new_name()));
  const std::string name = random_.pick(kSchemasOfTypes) + new_plain_name();
  connection_.exec("CREATE TYPE " + name + " AS ENUM (" + join(literals) + ')');
  enums_.push_back({user_types_.size(), labels});
  user_types_.push_back({name, [labels](Random& random) { return random.pick(*labels); }, true});
}

void RandomSchema::create_domain() {
  Type type = random_type();
  const std::string name = random_.pick(kSchemasOfTypes) + new_plain_name();
  connection_.exec("CREATE DOMAIN " + name + " AS " + type.sql);
  if (type.sql.starts_with("box")) return;  // its arrays would need box's delimiter
  type.sql = name;
  user_types_.push_back(type);
}

void RandomSchema::create_composite() {
  std::vector<Type> types(random_.between(1, 3));
  std::vector<Column> fields;
  for (Type& type : types) fields.push_back({.name = new_name(), .type = type = random_type()});
  const std::string name = random_.pick(kSchemasOfTypes) + new_plain_name();
  connection_.exec("CREATE TYPE " + name + " AS " + definitions(fields));
  user_types_.push_back(composite_of(name, types));
}

Type RandomSchema::random_type() {
  // The first built-in types are the numbers and strings, which have the most special cases.
  constexpr size_t kCommonTypes = 22;
  const size_t choices = random_.one_in(2) ? kCommonTypes : builtin_types_.size();
  const Type& type = !user_types_.empty() && random_.one_in(4)
                         ? random_.pick(user_types_)
                         : builtin_types_[random_.below(choices)];
  return random_.one_in(6) ? array_of(type) : type;
}

void RandomSchema::alter_dependency() {
  const Enum& chosen = random_.pick(enums_);
  const std::string alter_enum = "ALTER TYPE " + user_types_[chosen.position].sql;
  std::string& type = random_.pick(user_types_).sql;
  const std::string schema = type.substr(0, type.find('.') + 1);
  switch (random_.below(5)) {
    case 0: {
      std::string& label = random_.pick(*chosen.labels);
      const std::string old_label = std::exchange(label, new_name());
      connection_.exec(alter_enum + " RENAME VALUE " + quote_literal(old_label) + " TO " +
                       quote_literal(label));
      break;
    }
    case 1: {
      const std::string name = new_plain_name();
      connection_.exec("ALTER TYPE " + std::exchange(type, schema + name) + " RENAME TO " + name);
      break;
    }
    case 2: {
      const std::string other = schema == "shop." ? "public" : "shop";
      connection_.exec("ALTER TYPE " + type + " SET SCHEMA " + other);
      type.replace(0, schema.size() - 1, other);
      break;
    }
    case 3: create_domain(); break;
    default: {
      const std::string name = "counter" + std::to_string(++names_made_);
      connection_.exec("ALTER SEQUENCE " + std::exchange(sequence_, name) + " RENAME TO " + name);
    }
  }
}

// Columns

Column RandomSchema::random_column() {
  if (random_.one_in(5)) return column_with_default();
  return {.name = new_name(), .type = random_type()};
}

Column RandomSchema::random_key_column() {
  Type type = random_type();
  while (!type.can_be_key) type = random_type();
  return {.name = new_name(), .type = type, .not_null = true, .is_key = true};
}

Column RandomSchema::column_with_default() {
  const auto [type, expression] = random_.pick<std::pair<std::string, std::string>>({
      {"integer", "-1"},
      {"bigint", "nextval(" + quote_literal(sequence_) + ')'},
      {"numeric", "1.50 * 2"},
      {"boolean", "true"},
      {"text", "'it''s é'"},
      {"varchar(20)", "upper('x') || 'y'"},
      {"date", "'2024-02-29'"},
      {"timestamptz", "'2024-07-01 12:00+02'"},
      {"interval", "'1 day 2 hours'"},
      {"double precision", "'0.1234567890123456789'"},
      {"jsonb", "'[1, {}]'"},
  });
  return {.name = new_name(),
          .type = *std::ranges::find(builtin_types_, type, &Type::sql),
          .default_sql = expression,
          .not_null = random_.one_in(2)};
}

void RandomSchema::alter_column(Table& table) {
  const auto column =
      table.columns.begin() + random_.between<ptrdiff_t>(0, std::ssize(table.columns) - 1);
  if (column->name == "id" || column->is_generated) return;
  const std::string name = quote_identifier(column->name);
  const std::string alter = "ALTER TABLE " + table.name.sql();
  switch (column->is_key ? 0 : random_.below(5)) {
    case 0:
      column->name = new_name();
      connection_.exec(alter + " RENAME " + name + " TO " + quote_identifier(column->name));
      break;
    case 1:
      connection_.exec(alter + " ALTER " + name + " DROP DEFAULT, ALTER " + name +
                       " DROP NOT NULL");
      column->not_null = false;
      break;
    case 2:  // rewrites the table
      *column = {.name = column->name, .type = random_type()};
      connection_.exec(alter + " ALTER " + name + " DROP DEFAULT, ALTER " + name +
                       " DROP NOT NULL");
      connection_.exec(alter + " ALTER " + name + " TYPE " + column->type.sql + " USING NULL");
      break;
    default: connection_.exec(alter + " DROP " + name); table.columns.erase(column);
  }
}

// Tables

void RandomSchema::create_table() {
  Table table{.name = new_table_name()};
  for (size_t i = random_.below(9); i > 0; --i) table.columns.push_back(random_column());
  for (size_t i = random_.below(3); i > 0; --i) {
    insert_anywhere(random_, table.columns, random_key_column());
  }
  insert_anywhere(random_, table.columns,
                  {.name = "id", .type = {"bigint"}, .not_null = true, .is_key = true});
  if (random_.one_in(5)) {
    table.columns.push_back(
        {.name = new_name(), .type = {"bigint"}, .default_sql = "id * 2", .is_generated = true});
  }

  const bool partitioned = random_.one_in(4);
  connection_.exec("CREATE TABLE " + table.name.sql() + definitions(table.columns) +
                   (partitioned ? " PARTITION BY HASH (id)" : ""));
  if (partitioned) create_partitions(table);
  if (!random_.one_in(4)) add_primary_key(table);
  if (random_.one_in(2)) set_replica_identity(table);
  tables.push_back(table);
}

// The second partition has its columns in the reverse order.
void RandomSchema::create_partitions(Table& table) {
  table.partitions = {new_table_name(), new_table_name()};
  const std::string parent = table.name.sql();
  const std::string reversed = table.partitions[1].sql();
  connection_.exec("CREATE TABLE " + table.partitions[0].sql() + " PARTITION OF " + parent +
                   " FOR VALUES WITH (MODULUS 2, REMAINDER 0)");
  connection_.exec("CREATE TABLE " + reversed +
                   definitions({table.columns.rbegin(), table.columns.rend()}));
  connection_.exec("ALTER TABLE " + parent + " ATTACH PARTITION " + reversed +
                   " FOR VALUES WITH (MODULUS 2, REMAINDER 1)");
}

// Some of the key columns, in any order, and perhaps an included column that is no part of the key.
std::string RandomSchema::random_key(const Table& table) {
  std::vector<std::string> key;
  std::string included;
  for (const Column& column : table.columns) {
    if (!column.is_key) continue;
    if (column.name == "id" || random_.one_in(2)) {
      insert_anywhere(random_, key, quote_identifier(column.name));
    } else if (random_.one_in(3)) {
      included = " INCLUDE (" + quote_identifier(column.name) + ')';
    }
  }
  return '(' + join(key) + ')' + included;
}

void RandomSchema::add_primary_key(Table& table) {
  connection_.exec("ALTER TABLE " + table.name.sql() + " ADD PRIMARY KEY " + random_key(table));
  table.has_primary_key = true;
  if (limits_.primary_key_is_identity) set_replica_identity(table);
}

void RandomSchema::set_replica_identity(const Table& table) {
  for (const TableName& leaf : table.leaves()) {
    std::string identity = random_.pick({"DEFAULT", "FULL", "FULL", "NOTHING", "USING INDEX "});
    if (limits_.primary_key_is_identity && table.has_primary_key) identity = "DEFAULT";
    if (identity == "USING INDEX ") {
      const std::string index = "index" + std::to_string(++names_made_);
      connection_.exec("CREATE UNIQUE INDEX " + index + " ON " + leaf.sql() + random_key(table));
      identity += index;
    }
    connection_.exec("ALTER TABLE " + leaf.sql() + " REPLICA IDENTITY " + identity);
  }
}

void RandomSchema::rename_table(Table& table) {
  TableName& name = table.partitions.empty() ? table.name : random_.pick(table.partitions);
  const TableName wanted = new_table_name();
  connection_.exec("ALTER TABLE " + name.sql() + " RENAME TO " + quote_identifier(wanted.table));
  name.table = wanted.table;
  connection_.exec("ALTER TABLE " + name.sql() + " SET SCHEMA " + quote_identifier(wanted.schema));
  name = wanted;
}

void RandomSchema::alter_table() {
  const auto table = tables.begin() + random_.between<ptrdiff_t>(0, std::ssize(tables) - 1);
  switch (random_.below(9)) {
    case 0:
      if (tables.size() == kMostTables) {
        connection_.exec("DROP TABLE " + table->name.sql());
        tables.erase(table);
      }
      create_table();
      break;
    case 1: rename_table(*table); break;
    case 2: set_replica_identity(*table); break;
    case 3:
      if (!table->has_primary_key) add_primary_key(*table);
      break;
    case 4:
    case 5:
      if (table->columns.size() == kMostColumns) break;
      table->columns.push_back(random_column());
      connection_.exec("ALTER TABLE " + table->name.sql() + " ADD " +
                       table->columns.back().definition());
      break;
    default: alter_column(*table);
  }
}

}  // namespace wal2json::test
