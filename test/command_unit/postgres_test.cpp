#include "command/destinations/postgres/statements.h"
#include "command/destinations/postgres/types.h"
#include "command/engine/verify/digests.h"
#include "command/model/value_text.h"
#include "common.h"

namespace wal2json::command::test {
namespace {

using postgres::RowBatch;
using Texts = std::vector<std::string>;

std::string text_of_value(std::string_view json, const DataType& type) {
  std::string text;
  append_text({Cell::Kind::kValue, false, json}, type, text);
  return text;
}

TEST(ValueText, IsTheServersOwn) {
  const DataType text{.oid = 25};
  const DataType texts{.kind = DataType::Kind::kArray, .parts = {text}};
  const DataType pair{.kind = DataType::Kind::kComposite, .parts = {text, texts}};
  EXPECT_EQ(text_of_value(R"("a\n\u0001\"")", text), "a\n\1\"");
  EXPECT_EQ(text_of_value("true", {.oid = 16}), "t");
  EXPECT_EQ(text_of_value(R"("0044-03-15T09:30:00.5+00:00 BC")", {.oid = 1184}),
            "0044-03-15 09:30:00.5+00 BC");
  EXPECT_EQ(text_of_value(R"([["a","NULL"],[null,"\\ "]])", texts), R"({{a,"NULL"},{NULL,"\\ "}})");
  EXPECT_EQ(text_of_value(R"({"a":null,"b":["","x"]})", pair), R"((,"{"""",x}"))");
  EXPECT_EQ(text_of_value(R"("[0:0]={a}")", texts), "[0:0]={a}");
}

TEST(TableName, IsReadAsTheServerPrintsIt) {
  EXPECT_EQ(TableName::from_sql(R"(public."a.""b""")"), (TableName{"public", R"(a."b")"}));
}

TEST(EnumLabels, KeepTheirOrderAndWhereTheyCanTheirNames) {
  using Places = std::vector<size_t>;
  EXPECT_EQ(postgres::places_of_labels({"a", "c"}, {"a", "b", "c"}), (Places{0, 2}));
  EXPECT_EQ(postgres::places_of_labels({"a", "b"}, {"b", "a"}), (Places{0, 1}));
  EXPECT_EQ(postgres::places_of_labels({"a", "b", "c"}, {"x", "a", "y", "c"}), (Places{1, 2, 3}));
}

// A row is two letters, its key and its value. A hyphen is a value that was not sent.
class Folding : public testing::Test {
 protected:
  static Row row_of(std::string_view letters, Row::Kind kind) {
    Row row{letters.empty() ? Row::Kind::kNone : kind};
    for (const char& letter : letters)
      row.cells.push_back(
          {letter == '-' ? Cell::Kind::kUnchanged : Cell::Kind::kValue, false, {&letter, 1}});
    return row;
  }

  // Each step is OLD>NEW.
  static Texts folded(bool has_key, const Texts& steps) {
    postgres::Mapping mapping{.columns = {{}, {}}};
    mapping.schema.columns = {{.is_optional = false}, {}};
    if (has_key) mapping.schema.key = {0};
    RowBatch batch(std::make_shared<postgres::Mapping>(mapping));
    for (const std::string_view step : steps) {
      batch.add(row_of(step.substr(0, step.find('>')), Row::Kind::kWhole),
                row_of(step.substr(step.find('>') + 1), Row::Kind::kWhole));
    }
    const auto letters = [&](RowBatch::RowId row) {
      std::string text;
      for (size_t index = 0; row != RowBatch::kNoRow && index < 2; ++index)
        text += batch.has(row, index) ? batch.text(row, index) : "-";
      return text;
    };
    Texts result;
    const std::vector<RowBatch::Step> left = batch.fold().value();
    result.reserve(left.size());
    for (const auto& step : left)
      result.push_back(letters(step.old_row) + '>' + letters(step.new_row));
    return result;
  }
};

TEST_F(Folding, FollowsARowThroughItsKeys) {
  EXPECT_EQ(folded(true, {">1a", "1->2-", "2->2b", "2->3-"}), Texts{">3b"});
  EXPECT_EQ(folded(true, {"1->2a", "2->2-", ">1b"}), (Texts{"1->2a", ">1b"}));
  EXPECT_EQ(folded(true, {"1->2a", "2->"}), Texts{"1->"});
  EXPECT_EQ(folded(true, {">1a", "1->"}), Texts{});
}

TEST_F(Folding, StillLooksForARowThatIsDeletedAndInsertedAgain) {
  EXPECT_EQ(folded(true, {"1->", ">1a"}), (Texts{"1->", ">1a"}));
  EXPECT_EQ(folded(false, {"1a>", ">1a"}), (Texts{"1a>", ">1a"}));
}

TEST_F(Folding, CountsEqualRows) {
  EXPECT_EQ(folded(false, {">1a", ">1a", "1a>1b", "1a>", "1a>"}), (Texts{">1b", "1a>"}));
}

TEST(Digests, TellNullFromTextAndNeighboursApart) {
  using Values = std::vector<std::optional<std::string_view>>;
  std::set<uint64_t> digests;
  const std::vector<Values> rows{{"ab", ""}, {"a", "b"}, {"", "ab"}, {"ab", {}}, {"ab", "null"}};
  for (const Values& row : rows) digests.insert(verify::digest_of(row, {0, 1}));
  EXPECT_EQ(digests.size(), rows.size());
}

}  // namespace
}  // namespace wal2json::command::test
