#include "common.h"

namespace wal2json::command::test {
namespace {

TableSchema schema_with_identity(std::string_view identity) {
  return TableSchema::parse(
      line_of("R", fmt::format(R"("oid":1,{},"columns":[{},{}])", identity,
                               column_of("a", "text", 25), column_of("b", "text", 25))));
}

TEST(TableSchemas, HaveEachFieldOfAColumn) {
  const TableSchema schema = TableSchema::parse(schema_line(column_of(
      R"(a\"b)", "money", 790,
      R"("scale":0,"position":7,"optional":false,"default":"'1'::money","generated":"stored")")));
  EXPECT_EQ(schema.oid, kOid);
  ASSERT_EQ(schema.columns.size(), 2U);
  const Column& column = schema.columns[1];
  EXPECT_EQ(column.name, R"(a"b)");
  EXPECT_EQ(column.json_name, R"(a\"b)");
  EXPECT_EQ(column.type.name, "money");
  EXPECT_EQ(column.type.oid, 790U);
  EXPECT_EQ(column.position, 7U);
  EXPECT_EQ(column.money_scale, 0);
  EXPECT_EQ(column.default_expression, "'1'::money");
  EXPECT_FALSE(column.is_optional);
  EXPECT_NE(column.generated, Column::Generated::kNo);
  EXPECT_FALSE(schema.has_json);
}

TEST(TableSchemas, HaveTypesInsideTypes) {
  const TableSchema schema = TableSchema::parse(schema_line(column_of(
      "pairs", "public.pair[]", 20001,
      R"("typeinfo":{"kind":"array","element":{"type":"public.pair","typeoid":20002,"typeinfo":)"
      R"({"kind":"composite","fields":[{"name":"mood","type":"public.mood","typeoid":20003,)"
      R"("typeinfo":{"kind":"enum","labels":["fine","bad"]}}]}}})")));
  const DataType& array = schema.columns.at(1).type;
  EXPECT_EQ(array.kind, DataType::Kind::kArray);
  const DataType& pair = array.parts.at(0);
  EXPECT_EQ(pair.kind, DataType::Kind::kComposite);
  EXPECT_THAT(pair.labels, ElementsAre("mood"));
  EXPECT_EQ(pair.parts.at(0).kind, DataType::Kind::kEnum);
  EXPECT_THAT(pair.parts.at(0).labels, ElementsAre("fine", "bad"));
}

TEST(TableSchemas, SeeJsonUnderADomain) {
  const std::string column =
      column_of("d", "public.d", 20001,
                R"("typeinfo":{"kind":"domain","base":{"type":"jsonb","typeoid":3802}})");
  EXPECT_TRUE(TableSchema::parse(schema_line(column)).has_json);
}

TEST(TableSchemas, HaveTheKeyThatEveryChangeCarries) {
  EXPECT_THAT(schema_with_identity(R"("identity":"index","key":["b","a"],"pk":["a"])").key,
              ElementsAre(1, 0));
  EXPECT_THAT(schema_with_identity(R"("identity":"full","key":[],"pk":["b"])").key, ElementsAre(1));
  EXPECT_THAT(schema_with_identity(R"("identity":"nothing","key":[],"pk":["a"])").key, IsEmpty());
  EXPECT_THAT(schema_with_identity(R"("identity":"default","key":["a","withheld"])").key,
              IsEmpty());
}

TEST(TableSchemas, KeepTheirRecordWithoutItsTransaction) {
  EXPECT_EQ(TableSchema::parse(line_of("R", R"("oid":1,"columns":[])")).record,
            R"({"action":"R","schema":"public","table":"t","oid":1,"columns":[]})");
}

TEST(TableSchemas, FindAColumnWhateverTheGuess) {
  const TableSchema schema = TableSchema::parse(schema_line());
  for (const size_t guess : {0, 1, 2}) EXPECT_EQ(schema.index_of("note", guess), 1U);
  EXPECT_THAT(error_of([&] { schema.index_of("other"); }).what(), HasSubstr(R"("other")"));
}

TEST(TableNames, AreQuotedForJsonAndForSql) {
  const Table table = Table::named(R"("schema":"a b","table":"c\"d")");
  EXPECT_EQ(table.name.table, R"(c"d)");
  EXPECT_EQ(table.name.json(), table.json_name);
  EXPECT_EQ(table.label(), R"("a b"."c""d")");
}

}  // namespace
}  // namespace wal2json::command::test
