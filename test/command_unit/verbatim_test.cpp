#include "encoded.h"

namespace wal2json::command::test {
namespace {

using Lines = std::vector<std::string>;

Lines values_of(const std::vector<RecordedEvent>& events) {
  Lines values;
  for (const RecordedEvent& event : events) values.push_back(event.value.value());
  return values;
}

// Each event's topic, key and partition.
Lines places_of(const std::vector<RecordedEvent>& events) {
  constexpr std::array kPartitions{"by key", "first", "every"};
  Lines places;
  for (const RecordedEvent& event : events) {
    places.push_back(fmt::format("{} {} {}", event.topic, event.key.value_or("-"),
                                 kPartitions.at(static_cast<size_t>(event.partition))));
  }
  return places;
}

TEST(LineEncoding, PassesEachLineOnAsItIs) {
  const Lines lines{R"({"action":"B"})", schema_line(), line_of("I", R"("new":{"id":1.50})"),
                    R"({"action":"later"})", R"({"action":"C"})"};
  EXPECT_EQ(values_of(Encoded("3", {}).write(lines)), lines);
}

TEST(LineEncoding, DescribesATableOnceInEachFile) {
  const std::string row = line_of("I", R"("new":{"id":1})");
  Encoded encoded("3", {});
  encoded.write({schema_line(), row});
  ++encoded.sink.file;
  EXPECT_EQ(values_of(encoded.write({row, row})),
            (Lines{TableSchema::parse(schema_line()).record, row, row}));
}

TEST(LineEncoding, AddsNothingToFormat2) {
  const Lines rows{line_of("I", R"("columns":[])")};
  EXPECT_EQ(values_of(Encoded("2", {}).write(rows)), rows);
}

class KeyedEncoding : public testing::Test, public Encoded {
 protected:
  KeyedEncoding() : Encoded("3") { write({schema_line()}); }
};

TEST_F(KeyedEncoding, SendsEachRowUnderItsKey) {
  const Lines rows{line_of("I", R"("new":{"id":1,"note":"a"})"),
                   line_of("U", R"("key":{"id":1},"new":{"note":"b"},"unchanged":["id"])"),
                   line_of("D", R"("key":{"id":1})")};
  const auto events = write(rows);
  EXPECT_EQ(values_of(events), rows);
  EXPECT_EQ(places_of(events), Lines(3, R"(public.t {"id":1} by key)"));
}

TEST_F(KeyedEncoding, SendsWhatIsAboutATableToEveryPartition) {
  const auto events = write({R"({"action":"B"})", schema_line(column_of("a", "text", 25), "A.b-é_"),
                             R"({"action":"T","tables":[{"schema":"public","table":"t"}]})",
                             R"({"action":"M","prefix":"app","content":""})", R"({"action":"C"})"});
  EXPECT_EQ(places_of(events), (Lines{"public.A-2eb-2d-c3-a9_ {} every", "public.t {} every",
                                      R"(messages {"prefix":"app"} by key)"}));
}

TEST_F(KeyedEncoding, KeepsRowsWithNoKeyInOnePartition) {
  write({line_of("R", R"("oid":1,"key":[],"columns":[)" + column_of("a", "text", 25) + "]")});
  EXPECT_EQ(places_of(write({line_of("I", R"("new":{"a":"x"})")})), Lines{"public.t - first"});
}

TEST_F(KeyedEncoding, MovesARowWhoseKeyChanges) {
  const auto events = write({line_of("U", R"("key":{"id":1},"new":{"id":2,"note":"a"})")});
  EXPECT_EQ(values_of(events), (Lines{line_of("D", R"("key":{"id":1})"),
                                      line_of("I", R"("new":{"id":2,"note":"a"})")}));
  EXPECT_EQ(places_of(events),
            (Lines{R"(public.t {"id":1} by key)", R"(public.t {"id":2} by key)"}));
  EXPECT_EQ(events.at(1).headers.at("wal2json.old_key"), R"({"id":1})");
  EXPECT_EQ(written, Destination::Written::kAll);
}

TEST_F(KeyedEncoding, CallsATableStaleIfARowCannotBePlacedWhole) {
  for (const char* members : {R"("key":{"id":1},"new":{"id":2},"unchanged":["note"])",
                              R"("key":{"note":"a"},"new":{"id":2,"note":"a"})"}) {
    const RecordedEvent first = write({line_of("U", members)}).at(0);
    EXPECT_EQ(first.value,
              R"({"action":"stale","schema":"public","table":"t","oid":16384,"reason":"key"})");
    EXPECT_EQ(first.partition, Event::Partition::kEvery);
    EXPECT_EQ(written, Destination::Written::kTableIsStale);
  }
}

}  // namespace
}  // namespace wal2json::command::test
