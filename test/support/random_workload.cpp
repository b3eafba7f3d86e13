#include "support/random_workload.h"

#include <algorithm>

#include "support/random_values.h"
#include "support/text.h"

namespace wal2json::test {

const std::vector<std::string>& RandomWorkload::prefixes() {
  static const std::vector<std::string> prefixes = {"audit", "Audit", "outbox.é",
                                                    "a\"b",  "a b",   ""};
  return prefixes;
}

RandomWorkload::RandomWorkload(Connection& connection, Random& random, RandomSchema& schema)
    : connection_(connection), random_(random), schema_(schema) {
  for (const char* suffix : {"_east", "_west"}) {
    origin_names_.push_back(connection_.value("SELECT current_database()") + suffix);
    origin_ids_.push_back(
        connection_.value("SELECT pg_replication_origin_create($1)", {origin_names_.back()}));
  }
}

void RandomWorkload::run_transaction() {
  if (random_.one_in(12)) return run_and_roll_back("BEGIN", "ROLLBACK");

  const bool has_origin = random_.one_in(6);
  if (has_origin) {
    connection_.exec("SELECT pg_replication_origin_session_setup($1)",
                     {random_.pick(origin_names_)});
  }
  connection_.exec("BEGIN");
  if (has_origin) {
    connection_.exec("SELECT pg_replication_origin_xact_setup('1/2', '2001-02-03 04:05:06.7+00')");
  }
  for (size_t i = random_.between(1, 8); i > 0; --i) {
    switch (random_.below(24)) {
      case 0: run_and_roll_back("SAVEPOINT s", "ROLLBACK TO s"); break;
      case 1: connection_.exec("SAVEPOINT s"); break;
      case 2: schema_.alter_dependency(); break;
      default: run_statement();
    }
  }
  connection_.exec("COMMIT");
  if (has_origin) connection_.exec("SELECT pg_replication_origin_session_reset()");
}

void RandomWorkload::run_and_roll_back(const std::string& begin, const std::string& rollback) {
  const std::vector<Table> tables = schema_.tables;
  connection_.exec(begin);
  for (int i = 0; i < 3; ++i) run_statement();
  connection_.exec(rollback);
  schema_.tables = tables;
}

void RandomWorkload::run_statement() {
  const Table& table = random_.pick(schema_.tables);
  const size_t percent = random_.below(100);
  if (percent < 38) return insert(table);
  if (percent < 65) return update(table);
  if (percent < 75) return connection_.exec("DELETE FROM " + table.name.sql() + one_row(table));
  if (percent < 82) return emit_message();
  if (percent < 84) return truncate();
  schema_.alter_table();
}

std::string RandomWorkload::value_for(const Column& column) {
  if (column.name == "id") return std::to_string(++last_id_);
  if (column.is_generated) return "DEFAULT";
  if (!column.is_key && !column.not_null && random_.one_in(6)) {
    return random_.pick({"NULL", "DEFAULT"});
  }
  return quote_literal(column.type.value(random_));
}

// A WHERE clause that selects one row, if there is any.
std::string RandomWorkload::one_row(const Table& table) {
  return " WHERE id = (SELECT id FROM " + table.name.sql() + " ORDER BY abs(id - " +
         std::to_string(random_.between<int64_t>(0, last_id_)) + "), id LIMIT 1)";
}

void RandomWorkload::insert(const Table& table) {
  // PostgreSQL 13 takes no DEFAULT for a generated column in several rows at once.
  const bool has_generated = std::ranges::any_of(table.columns, &Column::is_generated);
  std::vector<std::string> rows(has_generated ? 1 : random_.between(1, 3));
  for (std::string& row : rows) {
    std::vector<std::string> values;
    values.reserve(table.columns.size());
    for (const Column& column : table.columns) values.push_back(value_for(column));
    row = '(' + join(values) + ')';
  }
  // ON CONFLICT inserts speculatively, which is logged differently.
  connection_.exec("INSERT INTO " + table.name.sql() + " VALUES " + join(rows) +
                   (random_.one_in(5) ? " ON CONFLICT DO NOTHING" : ""));
}

void RandomWorkload::update(const Table& table) {
  std::vector<std::string> assignments;
  for (const Column& column : table.columns) {
    if (!random_.one_in(column.is_key ? 6 : 3)) continue;
    assignments.push_back(quote_identifier(column.name) + " = " + value_for(column));
  }
  const std::string update = "UPDATE " + table.name.sql() + " SET ";
  connection_.exec(assignments.empty() ? update + "id = id WHERE id % 2 = 0"
                                       : update + join(assignments) + one_row(table));
}

void RandomWorkload::truncate() {
  std::vector<std::string> names(random_.between(1, 2));
  for (std::string& name : names) {
    const Table& table = random_.pick(schema_.tables);
    name = (random_.one_in(2) ? table.name : table.leaves().back()).sql();
  }
  connection_.exec("TRUNCATE " + join(names) + random_.pick({"", " CASCADE", " RESTART IDENTITY"}));
}

void RandomWorkload::emit_message() {
  connection_.exec(
      "SELECT pg_logical_emit_message($1, $2, $3::text)",
      {random_.pick({"true", "false"}), random_.pick(prefixes()), random_text(random_, 100)});
}

}  // namespace wal2json::test
