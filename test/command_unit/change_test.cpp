#include "common.h"

namespace wal2json::command::test {
namespace {

// The table has the columns id, note and meta.
class Cells : public testing::Test {
 protected:
  Cells() {
    table_.schema = TableSchema::parse(
        schema_line(column_of("note", "text", 25) + "," + column_of("meta", "json", 114)));
  }

  Change change_of(Kind kind, std::string_view members) {
    line_ = line_of(kind == Kind::kInsert ? "I" : kind == Kind::kUpdate ? "U" : "D", members);
    return {.kind = kind, .line = line_, .table = &table_};
  }

  // Such as "key 1 omitted omitted -> whole 1 null unchanged".
  std::string rows_of(Kind kind, std::string_view members) {
    change_of(kind, members).read_rows(old_, new_);
    return text_of(old_) + " -> " + text_of(new_);
  }

  static std::string text_of(const Row& row) {
    if (row.kind == Row::Kind::kNone) return "none";
    std::string text = row.kind == Row::Kind::kKey ? "key" : "whole";
    for (const Cell& cell : row.cells) {
      const std::array<std::string_view, 4> words{cell.json, "NULL", "unchanged", "omitted"};
      text += fmt::format(" {}{}", cell.is_exact_text ? "text:" : "", words.at(size_t(cell.kind)));
    }
    return text;
  }

  Table table_ = Table::named(R"("schema":"public","table":"t")");
  std::string line_;
  Row old_;
  Row new_;
};

TEST_F(Cells, AreValuesOrNulls) {
  EXPECT_EQ(rows_of(Kind::kInsert, R"("new":{"id":1,"note":null,"meta":{"a": [1,"}"]}})"),
            R"(none -> whole 1 NULL {"a": [1,"}"]})");
}

TEST_F(Cells, OutsideAKeyAreOmitted) {
  EXPECT_EQ(rows_of(Kind::kDelete, R"("key":{"id":1})"), "key 1 omitted omitted -> none");
}

TEST_F(Cells, ThatAnUpdateLacksAreUnchanged) {
  const auto members = R"("key":{"id":1},"new":{"id":2,"meta":3},"unchanged":["note"])";
  EXPECT_EQ(rows_of(Kind::kUpdate, members), "key 1 omitted omitted -> whole 2 unchanged 3");
  EXPECT_TRUE(change_of(Kind::kUpdate, members).has_unchanged_cells());
}

TEST_F(Cells, OverTheSizeLimitAreOmitted) {
  EXPECT_EQ(rows_of(Kind::kInsert, R"("new":{"id":1,"meta":2},"omitted":{"note":9000})"),
            "none -> whole 1 omitted 2");
  EXPECT_EQ(rows_of(Kind::kDelete, R"("old":{"id":1,"meta":2},"omitted":{"note":9000})"),
            "whole 1 omitted 2 -> none");
  EXPECT_EQ(rows_of(Kind::kUpdate, R"("old":{"id":1,"meta":2},"new":{"id":1,"note":"","meta":2},)"
                                   R"("old_omitted":{"note":9000})"),
            R"(whole 1 omitted 2 -> whole 1 "" 2)");
}

TEST_F(Cells, TellAJsonNullFromNoValue) {
  EXPECT_EQ(rows_of(Kind::kUpdate, R"("old":{"id":1,"note":null,"meta":null},)"
                                   R"("new":{"id":1,"note":null,"meta":null},)"
                                   R"("new_text":{"meta":"null"})"),
            R"(whole 1 NULL NULL -> whole 1 NULL text:"null")");
}

TEST_F(Cells, AreNotMisledByMembersInsideAValue) {
  const auto members = R"("new":{"id":1,"meta":{"omitted":{"note":1},"new_text":{"id":"2"}}})";
  EXPECT_EQ(rows_of(Kind::kUpdate, members),
            R"(none -> whole 1 unchanged {"omitted":{"note":1},"new_text":{"id":"2"}})");
}

TEST_F(Cells, KeepNothingOfTheRowBefore) {
  rows_of(Kind::kUpdate,
          R"("old":{"id":1,"note":"a","meta":1},"new":{"id":1,"note":"b","meta":2})");
  EXPECT_EQ(rows_of(Kind::kUpdate, R"("new":{"id":3})"), "none -> whole 3 unchanged unchanged");
}

TEST_F(Cells, AreParsedOnlyWhenAskedFor) {
  const Change change = change_of(Kind::kUpdate, R"("key":{"id":1},"new":{"id":2,"unknown":3})");
  EXPECT_EQ(change.old_row().value_of(table_.schema.columns[0]), "1");
  EXPECT_EQ(change.new_row().value_of(table_.schema.columns[0]), "2");
  EXPECT_EQ(change.new_row().value_of(table_.schema.columns[1]), "");
  EXPECT_THAT(error_of([&] { change.read_rows(old_, new_); }).what(), HasSubstr("unknown"));
}

TEST(ChangeFields, OfACommit) {
  const Change commit{.line = R"({"action":"C","xid":731,"lsn":"1/A0","nextlsn":"1/B0",)"
                              R"("timestamp":"1970-01-02T00:00:01.25+00:00"})"};
  EXPECT_EQ(commit.xid(), 731U);
  EXPECT_EQ(commit.lsn(), 0x1000000A0U);
  EXPECT_EQ(commit.end_lsn(), 0x1000000B0U);
  EXPECT_EQ(commit.commit_time().time_since_epoch(), 24h + 1250ms);
}

TEST(ChangeFields, OfAMessage) {
  const Change text{.line = R"({"action":"M","transactional":true,"prefix":"a","content":"b\n"})"};
  EXPECT_TRUE(text.is_transactional());
  EXPECT_EQ(text.json_prefix(), R"("a")");
  EXPECT_EQ(text.content(), "b\n");
  EXPECT_EQ(text.lsn(), std::nullopt);
  const Change bytes{.line = R"({"action":"M","transactional":false,"content_hex":"61ff"})"};
  EXPECT_FALSE(bytes.is_transactional());
  EXPECT_EQ(bytes.content(), "a\xff");
}

TEST(ChangeFields, OfANotice) {
  const std::string line = notice_line(Kind::kGone, R"("schema":"s","table":"t")", 7, "renamed");
  EXPECT_EQ(line, R"({"action":"gone","schema":"s","table":"t","oid":7,"reason":"renamed"})");
  EXPECT_EQ(Change{.line = line}.reason(), "renamed");
}

}  // namespace
}  // namespace wal2json::command::test
