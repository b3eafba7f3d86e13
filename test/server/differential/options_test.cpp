// Odd and bad options are accepted or refused as Debian's wal2json does, in the same words.

#include "server/differential/comparison.h"

namespace wal2json::test {
namespace {

using Values = std::vector<std::optional<std::string>>;

// Tries each option with each value on a few changes, in both formats, with the interfaces in turn.
// Gives the number of times that the oracle refused.
size_t compare_options(const Database& database, const std::vector<std::string>& names,
                       const Values& values) {
  Connection db = database.connect();
  db.exec("CREATE TABLE t (id int PRIMARY KEY)");
  Comparison comparison(database, db);
  db.exec(
      "INSERT INTO t VALUES (1); UPDATE t SET id = 2; DELETE FROM t; TRUNCATE t;"
      "SELECT pg_logical_emit_message(true, 'a', 'text')");

  bool through_sql = false;
  for (const std::string& name : names) {
    for (const auto& value : values) {
      for (const char* format : {"1", "2"}) {
        EXPECT_TRUE(comparison.agree(
            {.interface = value && through_sql ? Interface::kSql : Interface::kReplication,
             .options = {{"format-version", format}, {name, value}}}));
        through_sql = !through_sql;
      }
      through_sql = !through_sql;
    }
  }
  return comparison.totals().errors;
}

TEST_F(Differential, UnknownAndDeprecatedOptions) {
  EXPECT_EQ(compare_options(database, {"nonsense", "include-xid", "include-unchanged-toast"},
                            {"1", "off", std::nullopt}),
            18);
}

TEST_F(Differential, BadBooleans) {
  EXPECT_GT(compare_options(database, {"include-xids", "include-transaction", "pretty-print"},
                            {"", "maybe", "o", "2", "truee", "é\"%s", std::nullopt}),
            0);
}

TEST_F(Differential, FormatVersions) {
  EXPECT_GT(compare_options(database, {"format-version"},
                            {"0", "-1", "", "two", "2x", " 2 ", "02", "0x2", "+1", "1.4", "2kB",
                             "99999999999", std::nullopt}),
            0);
}

TEST_F(Differential, ActionLists) {
  EXPECT_GT(compare_options(database, {"actions"},
                            {"", " ", "upsert", "insert,", ",insert", "insert,,delete",
                             "insert delete", " truncate , insert,insert ", std::nullopt}),
            0);
}

TEST_F(Differential, TableLists) {
  EXPECT_GT(compare_options(
                database, {"add-tables", "filter-tables"},
                {"", " ", "t", "*", "public.t,", ",public.t", "public.t public.u", "public\\.t",
                 "public.t.u", "PUBLIC.T", "pub\\lic.\\t", "\\*.\\*", " *.t , a.b ", std::nullopt}),
            0);
}

TEST_F(Differential, PrefixAndOriginLists) {
  EXPECT_GT(compare_options(database, {"add-msg-prefixes", "filter-msg-prefixes", "filter-origins"},
                            {"", " ", "1,", ",1", "1,,2", "1 2", " 0 , 1 ", std::nullopt}),
            0);
}

TEST_F(Differential, AListGivenAgainWithNoValue) {
  db.exec("CREATE TABLE t (id int PRIMARY KEY); SELECT pg_replication_origin_create('again')");
  const std::string origin = db.value("SELECT pg_replication_origin_oid('again')");
  Comparison comparison(database, db);
  db.exec("SELECT pg_replication_origin_session_setup('again')");
  db.exec("INSERT INTO t VALUES (1); DELETE FROM t; SELECT pg_logical_emit_message(true, 'a', '')");
  db.exec("SELECT pg_replication_origin_session_reset()");
  for (const Option& option : Options{{"actions", "delete"},
                                      {"add-tables", "public.t"},
                                      {"filter-tables", "public.t"},
                                      {"filter-origins", origin},
                                      {"filter-msg-prefixes", "a"},
                                      {"add-msg-prefixes", "b"}}) {
    EXPECT_TRUE(comparison.agree(
        {.interface = Interface::kReplication, .options = {option, {option.name, std::nullopt}}}));
  }
  db.exec("SELECT pg_replication_origin_drop('again')");
}

}  // namespace
}  // namespace wal2json::test
