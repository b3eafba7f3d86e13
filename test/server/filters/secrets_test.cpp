// Neither the name nor a value of a withheld column leaves the server.

#include <gmock/gmock.h>

#include <sstream>

#include "support/random.h"
#include "support/server_test.h"

namespace wal2json::test {
namespace {

using testing::HasSubstr;
using testing::Not;

// It is in the column's name, in its type's name, in its default and in each of its values.
constexpr const char* kSecret = "hush";

// The column under every kind of identity, as a part of the key or not, and in partitions.
constexpr const char* kTables = R"(
  CREATE DOMAIN hush_text AS text;
  CREATE TABLE model (id int NOT NULL, note text, hush hush_text NOT NULL DEFAULT 'hush default');
  ALTER TABLE model ALTER hush SET STORAGE EXTERNAL;
  CREATE TABLE t_beside_key (LIKE model INCLUDING ALL, PRIMARY KEY (id));
  CREATE TABLE t_included (LIKE model INCLUDING ALL, PRIMARY KEY (id) INCLUDE (hush));
  CREATE TABLE t_in_key (LIKE model INCLUDING ALL, PRIMARY KEY (id, hush));
  CREATE TABLE t_in_index (LIKE model INCLUDING ALL, PRIMARY KEY (id), CONSTRAINT i UNIQUE (hush, id));
  CREATE TABLE t_beside_index (LIKE model INCLUDING ALL, PRIMARY KEY (hush, id), CONSTRAINT j UNIQUE (id));
  CREATE TABLE t_full (LIKE model INCLUDING ALL, PRIMARY KEY (hush, id));
  CREATE TABLE t_nothing (LIKE model INCLUDING ALL, PRIMARY KEY (id));
  CREATE TABLE t_keyless (LIKE model INCLUDING ALL);
  CREATE TABLE t_added (id int PRIMARY KEY, note text);
  CREATE TABLE t_root (LIKE model INCLUDING ALL, PRIMARY KEY (id)) PARTITION BY RANGE (id);
  CREATE TABLE low PARTITION OF t_root FOR VALUES FROM (0) TO (2);
  CREATE TABLE high (hush hush_text NOT NULL DEFAULT 'hush', note text, id int NOT NULL);
  ALTER TABLE t_root ATTACH PARTITION high DEFAULT;
  ALTER TABLE t_in_index REPLICA IDENTITY USING INDEX i;
  ALTER TABLE t_beside_index REPLICA IDENTITY USING INDEX j;
  ALTER TABLE t_full REPLICA IDENTITY FULL;
  ALTER TABLE high REPLICA IDENTITY FULL;
  ALTER TABLE t_nothing REPLICA IDENTITY NOTHING;
  INSERT INTO t_added VALUES (0);
  ALTER TABLE t_added ADD hush text DEFAULT 'hush missing';
)";

constexpr const char* kChanges = R"(
  DO $$ DECLARE t name; BEGIN
    FOR t IN SELECT tablename FROM pg_tables WHERE tablename ~ '^t_' ORDER BY 1 LOOP
      EXECUTE replace($sql$
        INSERT INTO @ (id, note) VALUES (1, 'visible');
        INSERT INTO @ (id, note, hush) VALUES (2, 'visible', repeat('hush', 520));
        UPDATE @ SET note = 'still visible';
        UPDATE @ SET hush = 'hush again' WHERE id = 1;
        UPDATE @ SET id = id + 10;
        DELETE FROM @;
        TRUNCATE @;
      $sql$, '@', t);
    END LOOP;
  END $$
)";

const std::vector<const char*>& switches_of(int format) {
  static const std::vector<const char*> kClassic{
      "include-pk",     "include-default",          "include-not-null", "include-type-oids",
      "include-types",  "include-column-positions", "include-typmod",   "include-domain-data-type",
      "partition-root", "fill-unchanged-toast",     "pretty-print",     "write-in-chunks",
      "include-schemas"};
  static const std::vector<const char*> kFormat3{"include-relations", "partition-root",
                                                 "big-numbers-as-string"};
  return format < 3 ? kClassic : kFormat3;
}

Options random_options(Random& random, int format) {
  Options options{{"format-version", std::to_string(format)},
                  {"missing-identity", random.pick({"emit", "emit", "warn", "error"})}};
  const auto flip = [&](const char* name) {
    options.push_back({name, random.one_in(3) ? "off" : "on"});
  };
  std::ranges::for_each(switches_of(format), flip);
  if (format == 1) std::ranges::for_each(std::array{"include-null-keys", "include-truncate"}, flip);
  return options;
}

class Secrets : public ServerTest {
 protected:
  // Messages, warnings and the error, if there is one.
  std::string everything_from(const Slot& slot, const Options& options) {
    std::ostringstream out;
    const auto add = [&](const Diagnostic& d) {
      out << d.message << d.detail << d.hint << d.context << '\n';
    };
    db.take_notices();
    try {
      for (const Message& message : slot.peek(options)) out << message.data << '\n';
    } catch (const SqlError& error) {
      add(error.diagnostic);
    }
    std::ranges::for_each(db.take_notices(), add);
    return out.str();
  }

  void expect_kept(const Slot& slot, const Option& filter) {
    Random random;
    for (int round = 0; round < 90 * effort(); ++round) {
      Options options = random_options(random, round % 3 + 1);
      const bool fails = options[1].value == "error";
      SCOPED_TRACE(testing::PrintToString(options));
      if (!fails) {
        ASSERT_THAT(everything_from(slot, options), HasSubstr(kSecret));
      }
      options.push_back(filter);
      const std::string output = everything_from(slot, options);
      ASSERT_THAT(output, Not(HasSubstr(kSecret)));
      if (!fails) {
        ASSERT_THAT(output, HasSubstr("visible"));
      }
    }
  }
};

TEST_F(Secrets, AreKeptByFilterColumns) {
  db.exec(kTables);
  const Slot slot(db);
  db.exec(kChanges);
  expect_kept(slot, {"filter-columns", "public.t_*.hush"});
}

TEST_F(Secrets, AreKeptByColumnLists) {
  if (db.server_major() < 15) GTEST_SKIP() << "column lists need PostgreSQL 15";
  db.exec(kTables);
  // The server refuses updates where a column list leaves out a part of the identity.
  db.exec(R"(
    CREATE PUBLICATION every_action FOR TABLE t_beside_key (id, note), t_included (id, note),
      t_beside_index (id, note), t_added (id, note);
    CREATE PUBLICATION some_actions FOR TABLE t_in_key (id, note), t_in_index (id, note),
      t_full (id, note), t_nothing (id, note), t_keyless (id, note), t_root (id, note)
      WITH (publish = 'insert, truncate', publish_via_partition_root);
    CREATE PUBLICATION no_lists FOR TABLE t_in_key, t_in_index, t_full, low, high)");
  const Slot slot(db);
  db.exec(kChanges);
  expect_kept(slot, {"publication-names", "every_action, some_actions, no_lists"});
}

TEST_F(Secrets, AreKeptInStreamedAndPreparedTransactions) {
  if (db.server_major() < 14) GTEST_SKIP() << "these need PostgreSQL 14";
  db.exec(kTables);
  const Slot slot(db, "wal2json", true);
  db.exec(std::string("BEGIN;") + kChanges + "; PREPARE TRANSACTION 'secrets'");
  db.exec("COMMIT PREPARED 'secrets'");
  db.exec("SET logical_decoding_work_mem = '64kB'");
  const std::string output = everything_from(slot, {{"format-version", "3"},
                                                    {"stream-changes", "on"},
                                                    {"two-phase", "on"},
                                                    {"filter-columns", "public.t_*.hush"}});
  EXPECT_THAT(output, HasSubstr("stream_prepare"));
  EXPECT_THAT(output, HasSubstr("visible"));
  EXPECT_THAT(output, Not(HasSubstr(kSecret)));
}

// The value is small in the WAL and huge once detoasted, which the reader's peak memory shows. The
// server itself sets aside that much for a new value, so the measure is a run that skips the table.
TEST_F(Secrets, AreNeverDetoasted) {
  constexpr int kHalfTheValue = 8 * 1024;  // in kilobytes
  db.exec("CREATE TABLE t (id int, hush text); ALTER TABLE t REPLICA IDENTITY FULL");
  const Slot slot(db);
  const auto peak = [&](const std::string& options) {
    Connection reader = database.connect();
    reader.exec("SET wal2json.options = " + quote_literal(options));
    reader.exec("SELECT count(*) FROM pg_logical_slot_peek_changes($1, NULL, NULL)", {slot.name()});
    return std::stoi(
        reader.value(R"(SELECT substring(pg_read_file('/proc/self/status'), 'VmHWM:\s*(\d+)'))"));
  };

  for (const char* change :
       {"INSERT INTO t VALUES (1, repeat('a', 16 * 1024 * 1024))", "UPDATE t SET id = 2",
        "UPDATE t SET hush = repeat('b', length(hush))", "DELETE FROM t"}) {
    SCOPED_TRACE(change);
    db.exec(change);
    const int limit = peak("filter-tables=public.t") + kHalfTheValue;
    EXPECT_GT(peak("format-version=3"), limit);
    for (const std::string format : {"1", "2 fill-unchanged-toast=on", "3"}) {
      EXPECT_LT(peak("filter-columns=public.t.hush format-version=" + format), limit) << format;
    }
    slot.advance(flush_wal(db));
  }
}

}  // namespace
}  // namespace wal2json::test
