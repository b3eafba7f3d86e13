// The edges of what a database and a client can ask for: encodings, widths and long lists.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/server_test.h"
#include "support/text.h"

namespace wal2json::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string text_of(const Messages& messages) {
  return join(data_of(messages), "\n");
}

// The new row of each insert and update as {"table": {"column": value}}, whatever the format.
std::vector<json> new_rows(const Messages& messages) {
  std::vector<json> rows;
  for (const Message& message : messages) {
    const json record = json::parse(message.data);
    for (const json& change : record.value("change", json::array({record}))) {
      json row = change.value("new", json::object());
      if (change.contains("columnnames")) {
        for (size_t index = 0; index < change["columnnames"].size(); ++index) {
          row[change["columnnames"][index].get<std::string>()] = change["columnvalues"][index];
        }
      } else if (change.value("action", "") != "I" && change.value("action", "") != "U") {
        continue;
      }
      for (const json& column : change.value("columns", json::array())) {
        row[column["name"].get<std::string>()] = column["value"];
      }
      rows.push_back(json::object({{change["table"], row}}));
    }
  }
  return rows;
}

class Extremes : public ServerTest, public testing::WithParamInterface<int> {
 protected:
  Options format(Options options = {}) const {
    options.push_back({"format-version", std::to_string(GetParam())});
    return options;
  }

  static std::string streamed(const Database& source, const Slot& slot, const Options& options,
                              const std::string& encoding) {
    Connection connection = source.connect();
    ReplicationClient client(source.conninfo() + " client_encoding=" + encoding);
    client.start(slot.name(), options);
    const Messages messages = client.read_until(flush_wal(connection));
    client.stop();
    return text_of(messages);
  }

  // `word` is in UTF-8, and `stored` is the same in the database's encoding.
  void expect_encoding_works(const std::string& encoding, const std::string& word,
                             const std::string& stored) {
    const Database encoded(cluster, "ENCODING " + encoding);
    Connection connection(encoded.conninfo() + " client_encoding=UTF8");
    connection.exec("CREATE TABLE other (v text); CREATE TABLE " + word + " (" + word + " text)");
    const Slot slot(connection);
    // Long enough to be written in pieces, one of which ends inside a character.
    std::string value = "\"\\\n";
    for (int count = 0; count < 3000; ++count) value += word;
    connection.exec("INSERT INTO " + word + " VALUES ($1)", {value});
    connection.exec("INSERT INTO other VALUES ('filtered')");
    connection.exec("SELECT pg_logical_emit_message(true, $1, $1)", {word});

    const Messages messages =
        slot.peek(format({{"add-tables", "*.*" + word}, {"add-msg-prefixes", word}}));
    EXPECT_THAT(new_rows(messages), ElementsAre(json::object({{word, {{word, value}}}})));
    const auto message = [](const std::string& text) {
      return HasSubstr(R"("prefix":")" + text + R"(","content":")" + text + R"("})");
    };
    EXPECT_THAT(text_of(messages), message(word));
    EXPECT_THAT(text_of(slot.peek(format(), {.binary = true})), message(stored));
    EXPECT_THAT(streamed(encoded, slot, format(), encoding), message(stored));
    // In a stream, only format 3 follows the client's encoding.
    EXPECT_THAT(streamed(encoded, slot, format(), "UTF8"),
                message(GetParam() == 3 ? word : stored));
  }
};

INSTANTIATE_TEST_SUITE_P(Format, Extremes, testing::Values(1, 2, 3),
                         testing::PrintToStringParamName());

TEST_P(Extremes, Latin1) {
  expect_encoding_works("LATIN1", "déjàÿ", "d\xe9j\xe0\xff");
}

TEST_P(Extremes, EucJp) {
  expect_encoding_works("EUC_JP", "表示ｱ", "\xc9\xbd\xbc\xa8\x8e\xb1");
}

TEST_P(Extremes, SqlAscii) {
  expect_encoding_works("SQL_ASCII", "déjà", "déjà");
}

TEST_P(Extremes, SqlAsciiPassesAnyBytes) {
  const Database encoded(cluster, "ENCODING SQL_ASCII");
  Connection connection(encoded.conninfo() + " client_encoding=SQL_ASCII");
  connection.exec("CREATE TABLE t (v text)");
  const Slot slot(connection);
  connection.exec(R"(INSERT INTO t VALUES (E'\xff\x80"\xc3'))");
  const auto value = HasSubstr("\"\xff\x80\\\"\xc3\"");
  EXPECT_THAT(text_of(slot.peek(format())), value);
  EXPECT_THAT(streamed(encoded, slot, format(), "SQL_ASCII"), value);
}

// Read as bytes, the middle of 表示 (c9 bd bc a8) is 充 (bd bc).
TEST_P(Extremes, EucJpIsReadByCharacter) {
  const Database encoded(cluster, "ENCODING EUC_JP");
  Connection connection(encoded.conninfo() + " client_encoding=UTF8");
  connection.exec("CREATE TABLE 表示 (); CREATE TABLE 表充示 ()");
  const Slot slot(connection);
  connection.exec(R"(INSERT INTO 表示 SELECT; INSERT INTO 表充示 SELECT;
                     SELECT pg_logical_emit_message(true, 'p', '\xc9bdbc'::bytea))");
  const Messages messages = slot.peek(format({{"add-tables", "*.*充*"}}));
  EXPECT_THAT(new_rows(messages), ElementsAre(json::parse(R"({"表充示": {}})")));
  EXPECT_THAT(text_of(messages), HasSubstr(R"("content_hex":"c9bdbc")"));
}

TEST_P(Extremes, NoColumns) {
  db.exec("CREATE TABLE t (); CREATE TABLE u (gone int PRIMARY KEY); ALTER TABLE u DROP gone");
  db.exec("ALTER TABLE t REPLICA IDENTITY FULL");
  const Slot slot(db);
  db.exec("INSERT INTO t SELECT; INSERT INTO u SELECT; DELETE FROM t; TRUNCATE t, u");
  db.exec("SET wal2json.options = 'include-pk include-type-oids include-default include-truncate'");
  const Messages messages = slot.peek(format());
  EXPECT_THAT(new_rows(messages),
              ElementsAre(json::parse(R"({"t": {}})"), json::parse(R"({"u": {}})")));
  constexpr std::array kEmptyIdentity{R"("keyvalues":[])", R"("identity":[])", R"("old":{})"};
  EXPECT_THAT(text_of(messages), HasSubstr(kEmptyIdentity.at(GetParam() - 1)));
}

TEST_P(Extremes, TheMostColumns) {
  std::vector<std::string> columns;
  json row;
  for (int number = 1; number <= 1600; ++number) {
    const std::string name = std::string(58, 'c') + std::to_string(number);
    columns.push_back(name + " int2 DEFAULT " + std::to_string(number));
    row[name] = number;
  }
  db.exec("CREATE TABLE t (" + join(columns) + "); ALTER TABLE t REPLICA IDENTITY FULL");
  const Slot slot(db);
  const std::string last = std::string(58, 'c') + "1600";
  db.exec("INSERT INTO t DEFAULT VALUES; UPDATE t SET " + last + " = NULL; DELETE FROM t");
  json updated = row;
  updated[last] = nullptr;

  db.exec("SET wal2json.options = 'include-default include-column-positions include-not-null'");
  EXPECT_THAT(new_rows(slot.peek(format())),
              ElementsAre(json::object({{"t", row}}), json::object({{"t", updated}})));
}

std::string long_list(const std::string& before, int entries, const std::string& after = "") {
  std::string list;
  for (int number = 1; number <= entries; ++number) {
    list += (number > 1 ? "," : "") + before + std::to_string(number) + after;
  }
  return list;
}

using LongLists = ServerTest;

// In quadratic time these would outlast the connection's patience.
TEST_F(LongLists, WorkToTheirLastEntry) {
  constexpr int kEntries = 100'000;
  db.exec("CREATE TABLE t100000 (v text, c100000_ text); CREATE TABLE t100001 (v text)");
  db.exec("CREATE TABLE t99999 (v text)");
  const Slot slot(db);
  db.exec(R"(
      INSERT INTO t100000 VALUES ('kept', 'hidden');
      INSERT INTO t100001 VALUES ('hidden');
      INSERT INTO t99999 VALUES ('hidden');
      SELECT pg_logical_emit_message(true, 'p100000', 'heard');
      SELECT pg_logical_emit_message(true, 'p99999', 'hidden');
      SELECT pg_logical_emit_message(true, 'p100001', 'hidden'))");
  const Options lists = {{"add-tables", long_list("public.t", kEntries)},
                         {"filter-tables", long_list("\"public\".\"t", kEntries - 1, "\"")},
                         {"filter-columns", long_list("*.t*.c", kEntries, "_*")},
                         {"add-msg-prefixes", long_list("p", kEntries)},
                         {"filter-msg-prefixes", long_list("p", kEntries - 1)},
                         {"filter-origins", long_list("", kEntries)},
                         {"actions", join(std::vector<std::string>(kEntries, "insert"))}};
  const auto filtered =
      testing::AllOf(HasSubstr("kept"), HasSubstr("heard"), Not(HasSubstr("hidden")));
  EXPECT_THAT(text_of(slot.peek(lists)), filtered);
  // Origin ids end at 65,535, and a mistake that is repeated is not reported each time.
  EXPECT_EQ(db.take_notices().size(), 100);

  std::string setting = "format-version=3";
  for (const auto& [name, value] : lists) setting += ' ' + name + "='" + *value + '\'';
  db.exec("SELECT FROM set_config('wal2json.options', $1, false)", {setting});
  EXPECT_THAT(text_of(slot.peek()), filtered);
}

TEST_F(LongLists, AreRefusedPastAMillionEntries) {
  const Slot slot(db);
  const auto list = [](int entries) {
    return Options{{"filter-origins", join(std::vector<std::string>(entries, "1"), ",")}};
  };
  EXPECT_THAT(slot.peek(list(1'000'000)), testing::IsEmpty());
  const Diagnostic error = error_of([&] { slot.peek(list(1'000'001)); });
  EXPECT_EQ(error.sqlstate, "54000");
  EXPECT_EQ(error.message, R"(parameter "filter-origins" has more than 1000000 entries)");
}

}  // namespace
}  // namespace wal2json::test
