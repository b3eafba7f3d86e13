// Whatever cuts decoding short is an ordinary error: the server lives, the slot keeps its changes,
// and the connection keeps no memory.

#include <gmock/gmock.h>

#include "support/paths.h"
#include "support/server_test.h"
#include "support/text.h"

namespace wal2json::test {
namespace {

using testing::HasSubstr;

constexpr const char* kCancelled = "57014";
constexpr const char* kNotSupported = "0A000";
constexpr const char* kOutOfMemory = "53200";
constexpr const char* kTooComplex = "54001";
constexpr const char* kWritingV = R"(writing column "v" of table "public"."t")";

// A type stored like another, whose output function is one of the server's that has another job.
std::string create_type(const std::string& name, const std::string& like,
                        const std::string& output) {
  return join({"CREATE TYPE " + name,
               "CREATE FUNCTION " + name + "_in(cstring) RETURNS " + name +
                   " LANGUAGE internal IMMUTABLE STRICT AS '" + like + "in'",
               "CREATE FUNCTION " + name + "_out(" + name +
                   ") RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS '" + output + "'",
               "CREATE TYPE " + name + " (LIKE = " + like + ", INPUT = " + name +
                   "_in, OUTPUT = " + name + "_out)"},
              "; ");
}

Options with(Options options, const Options& more) {
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

class FaultTest : public ServerTest {
 protected:
  FaultTest() {
    db.exec(create_type("raising", "text", "any_out"));
    db.exec(create_type("sleeping", "float8", "pg_sleep"));
  }

  // The plugin as built by test/modules/faulty.cpp. A connection can load only one of the two.
  Slot faulty_slot() {
    db.exec(R"(
        CREATE FUNCTION fail_allocation(bigint) RETURNS bool LANGUAGE c AS 'wal2json_faulty';
        CREATE FUNCTION cancel_at_size(bigint) RETURNS void LANGUAGE c AS 'wal2json_faulty';
        CREATE FUNCTION largest_allocation() RETURNS bigint LANGUAGE c AS 'wal2json_faulty')");
    return Slot(db, "wal2json_faulty");
  }
};

class Faults : public FaultTest, public testing::WithParamInterface<int> {
 protected:
  // The trouble lies between other rows, so that a message or a batch is half written.
  Slot slot_with_trouble(const std::string& type, const std::string& value) {
    db.exec("CREATE TABLE t (id text PRIMARY KEY, v " + type + ")");
    Slot slot(db);
    db.exec("INSERT INTO t VALUES ('before', NULL), ('at', " + value + "), ('after', NULL)");
    start_ = slot.confirmed_lsn();
    return slot;
  }

  void expect_usable(const Slot& slot) {
    slot.wait_until_free();
    EXPECT_EQ(slot.confirmed_lsn(), start_);
    EXPECT_THAT(join(data_of(slot.get(with(format_, {{"filter-columns", "public.t.v"}})))),
                testing::ContainsRegex(R"("before".*"at".*"after")"));
  }

  static void expect_error(const Diagnostic& error, const char* sqlstate) {
    EXPECT_EQ(error.severity, "ERROR");
    EXPECT_EQ(error.sqlstate, sqlstate) << error;
    EXPECT_THAT(error.context, HasSubstr(kWritingV));
  }

  void wait_until_asleep(const std::string& pid) {
    Connection observer = database.connect();
    wait_until("the output function to sleep", [&] {
      return !observer
                  .query("SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event = 'PgSleep'",
                         {pid})
                  .empty();
    });
  }

  static Diagnostic error_in_stream(ReplicationClient& client) {
    return error_of([&] {
      while (true) client.next_message();
    });
  }

  const Options format_ = {{"format-version", std::to_string(GetParam())}};
  Lsn start_;
};

INSTANTIATE_TEST_SUITE_P(Format, Faults, testing::Values(1, 2, 3),
                         testing::PrintToStringParamName());

TEST_P(Faults, AnOutputFunctionRaises) {
  const Slot slot = slot_with_trouble("raising", "'x'");
  const std::string settings = "SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings";
  const std::string before = db.value(settings);
  expect_error(error_of([&] { slot.get(format_); }), kNotSupported);
  EXPECT_EQ(db.value(settings), before);

  ReplicationClient client = stream(slot, format_);
  expect_error(error_in_stream(client), kNotSupported);
  expect_usable(slot);
}

TEST_P(Faults, Cancel) {
  const Slot slot = slot_with_trouble("sleeping", "'1e6'");
  db.send("SELECT pg_logical_slot_get_changes($1, NULL, NULL, 'format-version', $2)",
          {slot.name(), format_[0].value});
  wait_until_asleep(std::to_string(db.backend_pid()));
  db.cancel();
  expect_error(error_of([&] { db.finish(); }), kCancelled);

  ReplicationClient client = stream(slot, format_);
  wait_until_asleep(std::to_string(client.connection().backend_pid()));
  client.connection().cancel();
  expect_error(error_in_stream(client), kCancelled);
  expect_usable(slot);
}

// On a busy machine the time can run out before the value is reached, so it is raised until not.
TEST_P(Faults, StatementTimeout) {
  const Slot slot = slot_with_trouble("sleeping", "'1e6'");
  Diagnostic error;
  for (int limit = 25; error.context.find(kWritingV) == std::string::npos; limit *= 2) {
    error = db.error("SET LOCAL statement_timeout = " + std::to_string(limit) +
                     "; SELECT pg_logical_slot_get_changes('" + slot.name() +
                     "', NULL, NULL, 'format-version', '" + *format_[0].value + "')");
    ASSERT_EQ(error.message, "canceling statement due to statement timeout");
  }
  expect_usable(slot);
}

// The plugin's buffers grow with the value, so their size shows how far it got after the request.
TEST_P(Faults, CancelIsPromptInsideAHugeValue) {
  constexpr int kCancelAt = 1 << 20;
  const std::vector<std::pair<std::string, std::string>> values = {
      {"text", "repeat(chr(1), 3000000)"},
      {"bytea", "convert_to(repeat('x', 8000000), 'UTF8')"},
      {"json", "to_json(repeat(chr(1), 2000000))"},
      {"jsonb", "to_jsonb(repeat(chr(1), 3000000))"},
      {"numeric[]", "array_fill(1e10000, ARRAY[2000])"},
  };
  const Slot slot = faulty_slot();
  for (const auto& [type, value] : values) {
    SCOPED_TRACE(type);
    db.exec("CREATE TABLE t (v " + type + "); INSERT INTO t VALUES (" + value + "); DROP TABLE t");
    db.exec("SELECT cancel_at_size($1)", {std::to_string(kCancelAt)});
    expect_error(error_of([&] { slot.get(format_); }), kCancelled);
    EXPECT_LT(std::stol(db.value("SELECT largest_allocation()")), 4 * kCancelAt);
    slot.advance(flush_wal(db));
  }
}

TEST_P(Faults, DeepJsonbNeedsNoStack) {
  const Slot slot = slot_with_trouble("jsonb", "(repeat('[', 3000) || repeat(']', 3000))::jsonb");
  db.exec("SET max_stack_depth = '100kB'");
  EXPECT_THAT(join(data_of(slot.peek(format_))),
              HasSubstr(std::string(3000, '[') + std::string(3000, ']')));
}

TEST_P(Faults, DeepValuesMeetTheStackCheck) {
  constexpr int kDepth = 800;
  std::string types = "CREATE DOMAIN c0 AS int;";
  std::string value = "1";
  for (int level = 1; level <= kDepth; ++level) {
    types +=
        "CREATE TYPE c" + std::to_string(level) + " AS (f c" + std::to_string(level - 1) + ");";
    value = "ROW(" + value + ")::c" + std::to_string(level);
  }
  db.exec(types);
  const Slot slot = slot_with_trouble("c" + std::to_string(kDepth), value);
  db.exec("SET max_stack_depth = '100kB'");
  EXPECT_EQ(error_of([&] { slot.get(format_); }).sqlstate, kTooComplex);
  expect_usable(slot);
}

TEST_P(Faults, EachAllocationFails) {
  db.exec(R"(
      CREATE TYPE mood AS ENUM ('calm');
      CREATE TYPE pair AS (n int, moods mood[]);
      CREATE TABLE root (id serial PRIMARY KEY, m mood DEFAULT 'calm', p pair, j jsonb, i inet,
                         secret text, big text) PARTITION BY RANGE (id);
      CREATE TABLE t PARTITION OF root DEFAULT;
      ALTER TABLE root ADD late text DEFAULT 'late')");
  db.exec(std::string("CREATE PUBLICATION p FOR TABLE t") +
          (db.server_major() >= 15 ? " WHERE (id > 0)" : ""));
  const Slot slot = faulty_slot();
  db.exec(R"(
      INSERT INTO t (p, j, i, big) VALUES ('(1,{calm})', '{"a":[1]}', '::1', repeat('é', 9000));
      ALTER TYPE mood RENAME VALUE 'calm' TO 'still';
      UPDATE t SET id = 2;
      TRUNCATE t;
      SELECT pg_logical_emit_message(true, 'p', repeat('m', 50000)))");
  db.exec("SET wal2json.options = 'include-pk include-default split-size=1kB batch-size=1kB'");
  const Options options = with(format_, {{"add-tables", "public.r*, public.t"},
                                         {"filter-columns", "public.t.secret"},
                                         {"add-msg-prefixes", "p"},
                                         {"publication-names", "p"},
                                         {"partition-root", "on"},
                                         {"include-timestamp", "on"}});
  const Messages expected = slot.peek(options);
  ASSERT_THAT(join(data_of(expected)), HasSubstr("still"));

  for (int allocation = 1;; ++allocation) {
    db.exec("SELECT fail_allocation($1)", {std::to_string(allocation)});
    try {
      EXPECT_EQ(slot.get(options), expected);
      EXPECT_EQ(db.value("SELECT fail_allocation(0)"), "t") << "a failure went unreported";
      EXPECT_GT(allocation, 100);
      std::cout << "Each of " << allocation - 1 << " allocations failed in turn\n";
      break;
    } catch (const SqlError& error) {
      ASSERT_EQ(error.diagnostic.sqlstate, kOutOfMemory) << allocation << ": " << error.what();
    }
  }
}

std::filesystem::path process_folder(int pid) {
  return "/proc/" + std::to_string(pid);
}

size_t private_memory(int pid) {
  const std::string status = read_file(process_folder(pid) / "status");
  return 1024 * std::stoul(status.substr(status.find_first_of(" \t", status.find("RssAnon:"))));
}

size_t open_files(int pid) {
  return std::distance(std::filesystem::directory_iterator(process_folder(pid) / "fd"), {});
}

using ArrayFaults = ServerTest;

// Through domains, arrays nest without limit.
TEST_F(ArrayFaults, DeepTypesMeetTheStackCheck) {
  db.exec(R"(
      CREATE DOMAIN d0 AS int;
      DO $$ BEGIN
        FOR n IN 1..1000 LOOP EXECUTE format('CREATE DOMAIN d%s AS d%s[]', n, n - 1); END LOOP;
      END $$;
      CREATE TABLE t (v d1000))");
  const Slot slot(db);
  db.exec("INSERT INTO t VALUES ('{}'); SET max_stack_depth = '100kB'");
  EXPECT_EQ(error_of([&] { slot.get(); }).sqlstate, kTooComplex);
  db.exec("RESET max_stack_depth");
  EXPECT_THAT(slot.get().at(0).data, HasSubstr(R"("columnvalues":["{}"])"));
}

using RepeatedFaults = FaultTest;

TEST_F(RepeatedFaults, LeaveNothingBehind) {
  db.exec("CREATE TABLE t (id serial PRIMARY KEY, v raising)");
  const Slot slot = faulty_slot();
  db.exec("INSERT INTO t (v) VALUES (NULL), ('x'); SET log_min_error_statement = panic");
  db.exec("SET log_min_messages = fatal");

  // In turn: the output function, an allocation, a cancel, and an option that is refused.
  const auto fail = [&](int calls) {
    for (int call = 0; call < calls; ++call) {
      Options options = {{"format-version", std::to_string(1 + call % 3)},
                         {"add-tables", "public.t, elsewhere.with_a_long_name_*"}};
      if (call % 4 == 1) db.exec("SELECT fail_allocation($1)", {std::to_string(1 + call / 4 % 41)});
      if (call % 4 == 2) db.exec("SELECT fail_allocation(0), cancel_at_size(1)");
      if (call % 4 == 3) options.push_back({"filter-tables", "no_schema"});
      error_of([&] { slot.get(options); });
    }
  };
  fail(500);
  const size_t memory = private_memory(db.backend_pid());
  const size_t files = open_files(db.backend_pid());
  fail(10'000);
  // The smallest allocation, left behind by every call, would come to twice this.
  EXPECT_LE(private_memory(db.backend_pid()), memory + 160'000);
  EXPECT_LE(open_files(db.backend_pid()), files);
  std::cout << "Memory went from " << memory << " to " << private_memory(db.backend_pid()) << '\n';
  EXPECT_THAT(slot.get({{"filter-columns", "public.t.v"}}), testing::SizeIs(1));
}

}  // namespace
}  // namespace wal2json::test
