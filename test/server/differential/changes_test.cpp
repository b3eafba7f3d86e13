// Random changes give the same messages, positions and warnings as Debian's wal2json.

#include <gmock/gmock.h>

#include "server/differential/comparison.h"
#include "server/differential/random_options.h"
#include "support/random_types.h"
#include "support/random_workload.h"
#include "support/text.h"

namespace wal2json::test {
namespace {

constexpr int kSchemas = 32;
constexpr int kTransactions = 30;
constexpr int kRequests = 12;

// Beside the workload, a second connection keeps transactions open across several of the first's.
void run_interleaved(const Database& database, RandomWorkload& workload, Random& random) {
  Connection other = database.connect();
  other.exec("CREATE TABLE bystander (id serial PRIMARY KEY)");
  other.exec("BEGIN");
  for (int i = 0; i < kTransactions; ++i) {
    workload.run_transaction();
    if (random.one_in(4)) other.exec("INSERT INTO bystander DEFAULT VALUES");
    if (random.one_in(8)) other.exec("COMMIT AND CHAIN");
  }
  other.exec("COMMIT");
}

TEST_F(Differential, RandomSchemasChangesAndOptions) {
  size_t warnings = 0;
  for (int round = 0; round < kSchemas * effort(); ++round) {
    SCOPED_TRACE("schema " + std::to_string(round));
    Random random(round);
    const Database scratch(cluster);
    Connection writer = scratch.connect();
    const SchemaLimits limits{.primary_key_is_identity = random.one_in(3)};

    Comparison comparison(scratch, writer);
    RandomSchema schema(writer, random, limits);
    RandomWorkload workload(writer, random, schema);
    run_interleaved(scratch, workload, random);

    const Vocabulary vocabulary{schema.names_used(), workload.origin_ids(),
                                limits.primary_key_is_identity};
    for (int i = 0; i < kRequests; ++i) {
      ASSERT_TRUE(comparison.agree(random_request(random, vocabulary)));
    }
    ASSERT_GT(comparison.totals().messages, 0);
    ASSERT_EQ(comparison.totals().errors, 0);
    warnings += comparison.totals().warnings;
  }
  EXPECT_GT(warnings, 0);
}

// A table of the type and its array, with rows that are inserted, updated and deleted.
void exercise(Connection& db, Random& random, const std::string& table, const Type& type) {
  const Type array = array_of(type);
  std::vector<std::string> rows(12 * static_cast<size_t>(effort()));
  for (std::string& row : rows) {
    row = '(' + join({quote_literal(type.value(random)), quote_literal(array.value(random))}) + ')';
  }
  db.exec("CREATE TABLE " + table + " (one " + type.sql + ", many " + array.sql + ");" +
          "ALTER TABLE " + table + " REPLICA IDENTITY FULL;" +      //
          "INSERT INTO " + table + " VALUES " + join(rows) + ';' +  //
          "UPDATE " + table + " SET many = NULL; DELETE FROM " + table);
}

TEST_F(Differential, EveryBuiltInTypeAndItsArray) {
  Random random;
  Comparison comparison(database, db);
  Vocabulary vocabulary{.origin_ids = {"1"}, .primary_key_is_identity = true};
  for (const Type& type : builtin_types(db.server_major())) {
    vocabulary.tables.push_back({"public", 't' + std::to_string(vocabulary.tables.size())});
    exercise(db, random, vocabulary.tables.back().sql(), type);
  }

  // All that is left out are the server's internal types, which accept no input.
  EXPECT_THAT(db.column(R"(
      SELECT typname FROM pg_type t
      WHERE typtype IN ('b', 'r', 'm') AND typarray <> 0 AND typnamespace = 'pg_catalog'::regnamespace
        AND NOT EXISTS (SELECT FROM pg_attribute WHERE attname = 'one' AND atttypid = t.oid))"),
              testing::ElementsAre("gtsvector"));

  for (const char* format : {"1", "2"}) {
    ASSERT_TRUE(comparison.agree({.options = {{"format-version", format}}}));
  }
  for (int i = 0; i < kRequests; ++i) {
    ASSERT_TRUE(comparison.agree(random_request(random, vocabulary)));
  }
  EXPECT_EQ(comparison.totals().errors, 0);
}

}  // namespace
}  // namespace wal2json::test
