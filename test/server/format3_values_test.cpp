// Format 3's values against the server's own row_to_json and json_populate_record.

#include <gmock/gmock.h>

#include "support/random_types.h"
#include "support/random_values.h"
#include "support/server_test.h"
#include "support/text.h"

namespace wal2json::test {
namespace {

const Options kFormat3 = {{"format-version", "3"}};

constexpr const char* kFixedSettings =
    "RESET ALL; SET TimeZone = UTC; SET DateStyle = ISO; SET IntervalStyle = iso_8601;"
    "SET bytea_output = hex; SET extra_float_digits = 1; SET lc_monetary = 'C';"
    "SET search_path = ''";

constexpr const char* kOtherSettings =
    "SET DateStyle = German; SET TimeZone = 'Asia/Kathmandu'; SET IntervalStyle = sql_standard;"
    "SET extra_float_digits = -3; SET search_path = public, information_schema;"
    "SET bytea_output = escape; SET quote_all_identifiers = on;"
    "SET standard_conforming_strings = off; SET lc_monetary = 'POSIX'";

// What the format's rules ask about a type. Domains take their base type's.
enum class Kind { kPlain, kJson, kVector, kArray, kAlwaysLiteral };

struct Case {
  Type type;
  Kind kind = Kind::kPlain;
  int depth = 0;  // of arrays and composites

  bool can_be_nested() const { return kind == Kind::kPlain || kind == Kind::kArray; }
};

Case array_case(const Case& element) {
  return {array_of(element.type),
          element.kind == Kind::kPlain ? Kind::kArray : Kind::kAlwaysLiteral, element.depth + 1};
}

// Every built-in type and its arrays, and user-defined types that are built on them at random.
class Cases {
 public:
  Cases(Connection& db, Random& random) : db_(db), random_(random) {
    for (const Type& type : builtin_types(db.server_major())) add({type, kind_of(type.sql)});
    add_enum_and_ranges();
    const size_t simple = all_.size();
    for (int i = 0; i < 40; ++i) {
      const auto part = [&] {
        const bool nest = all_.size() > simple && random.one_in(2);
        const Case& made = all_[nest ? random.between(simple, all_.size() - 1) : 0];
        // A literal's length grows exponentially with its depth.
        return nest && made.depth <= 2 ? made : all_[random.below(simple)];
      };
      if (random.one_in(2)) {
        add_domain(part());
      } else {
        add_composite({part(), part(), part()});
      }
    }
  }

  const std::vector<Case>& all() const { return all_; }

 private:
  static Kind kind_of(const std::string& sql) {
    if (sql == "json" || sql == "jsonb") return Kind::kJson;
    return sql == "int2vector" || sql == "oidvector" ? Kind::kVector : Kind::kPlain;
  }

  std::string new_name() const { return "public.type_" + std::to_string(all_.size()); }

  void add(const Case& each) {
    all_.push_back(each);
    all_.push_back(array_case(each));
  }

  void add_enum_and_ranges() {
    db_.exec(R"(CREATE TYPE mood AS ENUM ('ok', 'NULL', '', 'a "b", \c');
                CREATE TYPE words AS RANGE (subtype = text);
                CREATE TYPE spans AS RANGE (subtype = interval))");
    add({{"public.mood", [](Random& random) {
            return random.pick({"ok", "NULL", "", R"(a "b", \c)"});
          }}});
    add({{"public.words", [](Random& random) { return random.pick({R"(["a,""",b))", "(,é]"}); }}});
    add({{"public.spans", [](Random& random) { return "[" + random_interval(random) + ",)"; }}});
  }

  void add_domain(Case base) {
    if (base.type.sql == "box" || base.type.sql == "box[]") return;  // needs its own delimiter
    if (base.type.sql == "aclitem") return;  // json_populate_record cannot check such a domain
    const std::string name = new_name();
    db_.exec("CREATE DOMAIN " + name + " AS " + base.type.sql);
    base.type.sql = name;
    add(base);
  }

  void add_composite(const std::vector<Case>& fields) {
    std::vector<std::string> definitions;
    std::vector<Type> types;
    for (const Case& field : fields) {
      const std::string name = random_text(random_, 6) + std::to_string(types.size());
      definitions.push_back(quote_identifier(name) + ' ' + field.type.sql);
      types.push_back(field.type);
    }
    const std::string name = new_name();
    db_.exec("CREATE TYPE " + name + " AS (dropped int, " + join(definitions) + ");" +
             "ALTER TYPE " + name + " DROP ATTRIBUTE dropped");
    const bool nests = std::ranges::all_of(fields, &Case::can_be_nested);
    add({composite_of(name, types), nests ? Kind::kPlain : Kind::kAlwaysLiteral,
         std::ranges::max(fields, {}, &Case::depth).depth + 1});
  }

  Connection& db_;
  Random& random_;
  std::vector<Case> all_;
};

// SQL for the JSON that the column v of the row t must be sent as.
std::string expected_json(Kind kind) {
  const std::string literal = "CASE WHEN num_nulls(v) = 0 THEN to_json(concat(v)) ELSE 'null' END";
  const std::string own = "row_to_json(t) -> 'v'";
  switch (kind) {
    case Kind::kJson: return "translate((" + own + ")::text, E'\\n\\r', '  ')";
    case Kind::kVector:
    case Kind::kAlwaysLiteral: return literal;
    default:
      return R"(CASE WHEN concat(v) ~ '\[-?\d+:-?\d+\]=\{' THEN )" + literal + " ELSE " + own +
             " END";
  }
}

class Format3Values : public ServerTest {
 protected:
  void fill(const std::string& table, const Type& type, const std::vector<std::string>& values) {
    std::vector<std::string> rows = {"(0, NULL)"};
    for (const std::string& value : values) {
      rows.push_back('(' + std::to_string(rows.size()) + ", " + quote_literal(value) + ')');
    }
    db.exec("CREATE TABLE " + table + " (id int, v " + type.sql + "); INSERT INTO " + table +
            " VALUES " + join(rows));
  }

  // Keeps the slot's inserts where SQL can join them to the tables.
  void store_inserts(const Messages& messages) {
    db.exec("CREATE TABLE inserts (name text, id int, record json)");
    db.exec(
        "INSERT INTO inserts SELECT r ->> 'table', (r -> 'new' ->> 'id')::int, r"
        " FROM json_array_elements($1) r WHERE r ->> 'action' = 'I'",
        {'[' + join(data_of(messages)) + ']'});
    db.exec("CREATE INDEX ON inserts (name)");
  }

  void expect_exact(const std::string& table, const Case& each, size_t count) {
    const Rows rows = db.query(
        "SELECT record -> 'new' -> 'v', " + expected_json(each.kind) +
        ", CASE WHEN num_nulls(v) = 0 THEN concat(v) END, record -> 'new_text' ->> 'v', t::text,"
        " json_populate_record(NULL::public." +
        table + ", record -> 'new')::text FROM public." + table +
        " t JOIN public.inserts USING (id) WHERE name = " + quote_literal(table));
    ASSERT_EQ(rows.size(), count);
    for (const Row& row : rows) {
      const Value &sent = row[0], &expected = row[1], &text = row[2], &sent_text = row[3];
      const Value &stored = row[4], &read_back = row[5];
      ASSERT_EQ(sent, expected);
      if (sent_text) {
        ASSERT_EQ(each.kind, Kind::kJson);
        ASSERT_EQ(sent_text, text);
      } else {
        ASSERT_EQ(read_back, stored);
      }
    }
  }

  // Makes a table t0, t1... of random values for each case.
  void fill_tables(const Cases& cases, Random& random) {
    db.exec("BEGIN");
    for (size_t index = 0; index < cases.all().size(); ++index) {
      const Type& type = cases.all()[index].type;
      std::vector<std::string> values(kValues);
      for (std::string& value : values) value = type.value(random);
      fill('t' + std::to_string(index), type, values);
    }
    db.exec("COMMIT");
  }

  static constexpr size_t kValues = 12;
};

TEST_F(Format3Values, EqualRowToJsonAndReadBack) {
  for (int round = 0; round < effort(); ++round) {
    Random random(round);
    const Database scratch(cluster);
    db = scratch.connect();
    const Cases cases(db, random);
    const Slot slot(db);
    fill_tables(cases, random);
    store_inserts(slot.get(kFormat3));

    db.exec(kFixedSettings);
    for (size_t index = 0; index < cases.all().size(); ++index) {
      SCOPED_TRACE(cases.all()[index].type.sql);
      expect_exact('t' + std::to_string(index), cases.all()[index], kValues + 1);
    }
  }
}

TEST_F(Format3Values, AreTheSameUnderAnySettings) {
  Random random;
  const Cases cases(db, random);
  const Slot slot(db);
  fill_tables(cases, random);
  const Lsn end = flush_wal(db);
  db.exec(kFixedSettings);
  const std::vector<std::string> expected = data_of(slot.peek(kFormat3));
  const auto expect_same = [&](const Messages& messages) {
    ASSERT_EQ(messages.size(), expected.size());
    for (size_t i = 0; i < messages.size(); ++i) ASSERT_EQ(messages[i].data, expected[i]);
  };

  db.exec(kOtherSettings);
  expect_same(slot.peek(kFormat3));
  for (int round = 0; round < 2 * effort(); ++round) {
    db.exec(random_reader_settings(random));
    expect_same(slot.peek(kFormat3));
  }

  ReplicationClient client(database.conninfo());
  client.connection().exec(kOtherSettings);
  client.start(slot.name(), kFormat3);
  expect_same(client.read_until(end));
}

// sql/format3_values.sql shows the same of the SQL functions.
TEST_F(Format3Values, LeaveAWalsendersSettingsAlone) {
  const Slot slot(db);
  db.exec("CREATE TABLE t AS SELECT interval '1 day' AS v; DELETE FROM t");
  const Lsn end = flush_wal(db);
  const std::string settings =  // loading the plugin adds its own
      "SELECT name, setting, source FROM pg_settings WHERE name NOT LIKE 'wal2json.%'";

  for (const bool fails : {false, true}) {
    ReplicationClient client(database.conninfo());
    client.connection().exec(kOtherSettings);
    const Rows before = client.connection().query(settings);
    client.start(slot.name(),
                 {{"format-version", "3"}, {"missing-identity", fails ? "error" : "emit"}});
    if (fails) {
      EXPECT_THAT(error_of([&] { client.read_until(end); }).message,
                  testing::HasSubstr("no tuple identifier"));
    } else {
      EXPECT_THAT(client.read_until(end), testing::SizeIs(5));
      client.stop();
    }
    EXPECT_EQ(client.connection().query(settings), before);
  }
}

}  // namespace
}  // namespace wal2json::test
