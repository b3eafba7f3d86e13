#include "command/sources/common/classic.h"
#include "common.h"

namespace wal2json::command::test {
namespace {

using Texts = std::vector<std::string>;

// Such as "insert t", or "element stale t".
Texts changes_in(Parser& parser, const Texts& lines, From from = From::kStream) {
  constexpr std::array kNames{"insert", "update",   "delete",  "begin", "commit",
                              "schema", "truncate", "message", "start", "stop",
                              "stale",  "gone",     "other"};
  Texts changes;
  parser.read(fmt::to_string(fmt::join(lines, "\n")), from, [&](const Change& change) {
    std::string& text = changes.emplace_back(change.is_element ? "element" : "");
    add_item(text, kNames.at(static_cast<size_t>(change.kind)), " ");
    if (change.table != nullptr) add_item(text, change.table->name.table, " ");
  });
  return changes;
}

Texts changes_in(int version, const Texts& lines, From from = From::kStream) {
  Parser parser(version, false);
  return changes_in(parser, lines, from);
}

TEST(Parsing, TellsEachKindOfLine) {
  const auto about_table = [](std::string_view action) { return line_of(action, R"("oid":1)"); };
  EXPECT_EQ(changes_in(3, {R"({"action":"B"})", schema_line(), line_of("I", R"("new":{})"),
                           line_of("U", R"("new":{})"), line_of("D", R"("key":{})"),
                           R"({"action":"M"})", about_table("stale"), about_table("snapshot_start"),
                           about_table("snapshot_stop"), about_table("gone"),
                           R"({"action":"Insight"})", R"({"action":"C"})"}),
            (Texts{"begin", "schema t", "insert t", "update t", "delete t", "message", "stale t",
                   "start t", "stop t", "gone t", "other", "commit"}));
}

TEST(Parsing, KeepsTablesApartWhoseNamesStartAlike) {
  Texts lines;
  for (const char* table : {"a", "a", R"(a\"b)", "ab", "a"}) {
    lines.push_back(line_of("I", R"("new":{})", table));
  }
  EXPECT_EQ(changes_in(3, lines),
            (Texts{"insert a", "insert a", R"(insert a"b)", "insert ab", "insert a"}));
}

TEST(Parsing, ReplacesASchemaAndWhatWasMadeOfIt) {
  Parser parser(3, false);
  changes_in(parser, {schema_line()});
  Table& table = parser.table_named(R"("schema":"public","table":"t")");
  table.prepared = 1;
  changes_in(parser, {schema_line(column_of("later", "text", 25))});
  EXPECT_EQ(table.schema.columns.at(1).name, "later");
  EXPECT_FALSE(table.prepared.has_value());
}

TEST(Parsing, ForgetsAGoneTableButNotALaterOneOfItsName) {
  Parser parser(3, false);
  const auto oid = [&] {
    return parser.table_named(R"("schema":"public","table":"t")").schema.oid;
  };
  changes_in(parser, {schema_line(), line_of("gone", R"("oid":1)")});
  EXPECT_EQ(oid(), kOid);
  changes_in(parser, {line_of("gone", R"("oid":16384)")});
  EXPECT_EQ(oid(), 0U);
}

TEST(Parsing, ForgetsEveryNameThatAGoneTableHasHad) {
  Parser parser(3, false);
  const auto oid_of = [&](std::string_view name) {
    return parser.table_named(fmt::format(R"("schema":"public","table":"{}")", name)).schema.oid;
  };
  const auto described = [](std::string_view name, Oid oid) {
    return line_of("R", fmt::format(R"("oid":{},"columns":[])", oid), name);
  };
  changes_in(parser, {described("a", 1), described("b", 1), described("c", 1), described("b", 2)});
  EXPECT_EQ(oid_of("a"), 1U);
  changes_in(parser, {line_of("gone", R"("oid":1)", "c")});
  EXPECT_EQ(oid_of("a"), 0U);
  EXPECT_EQ(oid_of("b"), 2U);
  EXPECT_EQ(oid_of("c"), 0U);
}

TEST(Parsing, SplitsATruncateByTable) {
  const auto truncate = [](std::string_view tables) {
    return fmt::format(R"({{"action":"T","tables":[{}],"cascade":true}})", tables);
  };
  const std::string plain = R"({"schema":"s","table":"a"})";
  const std::string partition = R"({"schema":"s","table":"b1","root":{"schema":"s","table":"b"}})";
  Texts parts;
  Parser(3, false).read(
      truncate(plain + "," + partition), From::kStream, [&](const Change& change) {
        for (const Change& part : change.parts) {
          parts.push_back(
              fmt::format("{} {} {}", part.table->name.table, part.is_of_partition(), part.line));
        }
      });
  EXPECT_EQ(parts, (Texts{"a false " + truncate(plain), "b true " + truncate(partition)}));
}

TEST(Parsing, RefusesARecordThatLacksItsTable) {
  for (const char* line : {R"({"action":"I","new":{}})", R"({"action":"T","tables":[]})",
                           R"({"action":"T","tables":[{}]})"}) {
    EXPECT_THAT(error_of([&] { changes_in(3, {line}); }).what(), HasSubstr("lacks its table"))
        << line;
  }
}

TEST(Parsing, FindsNoticesInsideFormats1And2) {
  const std::string stale = line_of("stale", R"("oid":1)");
  EXPECT_EQ(changes_in(1, {make_schema_message(1, stale)}), (Texts{"element stale t", "other"}));
  EXPECT_EQ(changes_in(2, {make_schema_message(2, stale)}), Texts{"stale t"});
}

TEST(Parsing, GivesADocumentsRowsOnlyIfTheyAreCounted) {
  const Texts lines{R"({"change":[{"kind":"insert","table":"a"},{"kind":"delete","table":"b"}]})"};
  const Texts with_rows{"element insert a", "element delete b", "other"};
  Parser counting(1, true);
  EXPECT_EQ(changes_in(counting, lines), with_rows);
  EXPECT_EQ(changes_in(1, lines, From::kCopy), with_rows);
  EXPECT_EQ(changes_in(1, lines), Texts{"other"});
}

TEST(Parsing, GivesRowsTheTransactionAndThePartitionOfTheLatestMark) {
  const auto mark = [](std::string_view content) {
    return fmt::format(R"({{"action":"M","prefix":"wal2json.mark","content":"{}"}})", content);
  };
  const std::string row = line_of("I", R"("columns":[])");
  Texts found;
  Parser(2, false, true)
      .read(fmt::format("{0}\n{1}\n{2}\n{1}", mark("7 21 20"), row, mark("8 20 20")), From::kStream,
            [&](const Change& change) {
              found.push_back(fmt::format("{} {} {}", change.transaction, change.leaf, change.oid));
            });
  EXPECT_THAT(found, ElementsAre("7 21 20", "8 20 20"));
}

TEST(Parsing, TellsHowABatchEnds) {
  using enum Batch::Kind;
  EXPECT_EQ(kind_of_batch("{\"action\":\"B\"}\n{\"action\":\"C\"}"), kCommitted);
  EXPECT_EQ(kind_of_batch(R"({"action":"B"})"), kUnfinished);
  EXPECT_EQ(kind_of_batch(R"({"action":"M","transactional":true})"), kUnfinished);
  EXPECT_EQ(kind_of_batch(R"({"action":"M","transactional":false})"), kStandalone);
  EXPECT_EQ(kind_of_batch(R"({"partial":true,"change":[]})"), kUnfinished);
  EXPECT_EQ(kind_of_batch(R"({"change":[{"columnvalues":[{"partial":true}]}]})"), kCommitted);
}

TEST(Parsing, TakesADocumentsEndOutOfIt) {
  const char* document = R"({"xid":7,"nextlsn":"0/20","change":[]})";
  for (const bool keeps_member : {false, true}) {
    Batch batch{.kind = Batch::Kind::kCommitted};
    batch.memory = {strdup(document), std::free};
    batch.bytes = batch.memory.get();
    take_end_of_document(batch, keeps_member);
    EXPECT_EQ(batch.position, 0x20U);
    EXPECT_EQ(batch.bytes, keeps_member ? document : R"({"xid":7,"change":[]})");
  }
}

TEST(Parsing, MakesATruncateInTheMarkersFormat) {
  EXPECT_EQ(make_truncate(R"({"action":"M","xid":null,"transactional":false})", R"("table":"t")"),
            R"({"action":"T","xid":null,"table":"t"})");
  EXPECT_EQ(make_truncate(R"({"xid":7,"change":[{"kind":"message"}]})", R"("table":"t")"),
            R"({"xid":7,"change":[{"kind":"truncate","table":"t"}]})");
}

}  // namespace
}  // namespace wal2json::command::test
