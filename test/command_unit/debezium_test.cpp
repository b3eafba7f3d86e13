#include "encoded.h"

namespace wal2json::command::test {
namespace {

const std::string kBegin =
    R"({"action":"B","xid":731,"lsn":"0/20","timestamp":"1970-01-01T00:00:01.5+00:00"})";
const std::string kInsertion = line_of("I", R"("new":{"id":1,"note":"a"})");
const std::string kTruncation = R"({"action":"T","tables":[{"schema":"public","table":"t"}]})";
const std::vector<std::string> kCopy{
    line_of("snapshot_start", R"("oid":16384)"), schema_line(), kInsertion, kInsertion, kInsertion,
    line_of("snapshot_stop", R"("oid":16384)")};

class DebeziumEvents : public testing::TestWithParam<const char*>, public Encoded {
 protected:
  DebeziumEvents() : Encoded(GetParam()) { write({kBegin, schema_line()}); }

  Json payload_of(const std::optional<std::string>& text) const {
    if (!text) return nullptr;
    const Json whole = Json::parse(*text);
    return std::string_view(GetParam()) == "debezium" ? whole.at("payload") : whole;
  }

  // For each event: its key, its operation, and the rows before and after.
  std::string summary_of(const std::vector<RecordedEvent>& events) const {
    std::string summary;
    for (const RecordedEvent& event : events) {
      const Json value = payload_of(event.value);
      const std::string rest =
          value.is_null() ? "tombstone"
                          : fmt::format("{} {} {}", value.at("op").get<std::string>(),
                                        value.at("before").dump(), value.at("after").dump());
      add_item(summary, payload_of(event.key).dump() + " " + rest, "; ");
    }
    return summary;
  }
};

INSTANTIATE_TEST_SUITE_P(, DebeziumEvents, testing::Values("debezium", "debezium-plain"));

TEST_P(DebeziumEvents, OfAnInsertSayWhereItCameFrom) {
  const auto events = write({kInsertion});
  EXPECT_EQ(summary_of(events), R"({"id":1} c null {"id":1,"note":"a"})");
  EXPECT_EQ(events.at(0).topic, "public.t");
  Json source = payload_of(events.at(0).value)["source"];
  source.erase("version");
  EXPECT_EQ(source, Json::parse(R"({"connector":"postgresql","name":"shop","db":"db",
      "schema":"public","table":"t","snapshot":null,"txId":731,"lsn":16,
      "sequence":"[null,\"16\"]","ts_ms":1500,"ts_us":1500000,"ts_ns":1500000000,
      "xmin":null,"origin":null,"origin_lsn":null})"));
}

TEST_P(DebeziumEvents, OfAnUpdateHaveARowBeforeOnlyIfItIsWhole) {
  EXPECT_THAT(write({line_of("U", R"("key":{"id":1},"new":{"id":2},"unchanged":["note"])")}),
              IsEmpty());
  EXPECT_EQ(written, Destination::Written::kNothing);
  EXPECT_EQ(
      summary_of(write({line_of("U", R"("key":{"id":1},"new":{"id":1},"unchanged":["note"])")})),
      R"({"id":1} u null {"id":1,"note":"__debezium_unavailable_value"})");
  EXPECT_EQ(
      summary_of(write({line_of("U", R"("old":{"id":1,"note":"a"},"new":{"id":1,"note":null})")})),
      R"({"id":1} u {"id":1,"note":"a"} {"id":1,"note":null})");
}

TEST_P(DebeziumEvents, OfADeleteEndWithATombstone) {
  EXPECT_EQ(summary_of(write({line_of("D", R"("key":{"id":1})")})),
            R"({"id":1} d {"id":1,"note":null} null; {"id":1} tombstone)");
}

TEST_P(DebeziumEvents, OfANewKeyAreADeleteAndAnInsert) {
  const auto events = write({line_of("U", R"("key":{"id":1},"new":{"id":2,"note":"a"})")});
  EXPECT_EQ(summary_of(events), R"({"id":1} d {"id":1,"note":null} null; {"id":1} tombstone; )"
                                R"({"id":2} c null {"id":2,"note":"a"})");
  EXPECT_EQ(events.at(0).headers.at("__debezium.newkey"), R"({"id":2})");
  EXPECT_EQ(events.at(2).headers.at("__debezium.oldkey"), R"({"id":1})");
}

TEST_P(DebeziumEvents, OfATruncateAreSentWhereThereIsOneOrder) {
  Encoded file(GetParam(), {});
  EXPECT_EQ(summary_of(file.write({kBegin, schema_line(), kTruncation})), "null t null null");
  EXPECT_EQ(summary_of(write({kTruncation})), "");
  context.sends_truncates = true;
  EXPECT_EQ(summary_of(write({kTruncation})), "null t null null");
}

TEST_P(DebeziumEvents, OfAMessageHaveItsBytes) {
  const RecordedEvent event =
      write({R"({"action":"M","transactional":true,"prefix":"app","content":"hi"})"}).at(0);
  EXPECT_EQ(event.topic, "message");
  EXPECT_EQ(payload_of(event.key).dump(), R"({"prefix":"app"})");
  EXPECT_EQ(payload_of(event.value)["message"].dump(), R"({"content":"aGk=","prefix":"app"})");
}

TEST_P(DebeziumEvents, OfACopyMarkItsFirstAndLastRows) {
  std::vector<std::string> marks;
  for (const RecordedEvent& event : write(kCopy, From::kCopy)) {
    const Json value = payload_of(event.value);
    EXPECT_EQ(value["op"], "r");
    marks.push_back(value["source"]["snapshot"]);
  }
  EXPECT_THAT(marks, ElementsAre("first_in_data_collection", "true", "last_in_data_collection"));
}

TEST_P(DebeziumEvents, OfASecondCopyFollowATruncateEvenAfterARestart) {
  write({kInsertion});
  Encoded restarted(GetParam(), {}, context.changes);
  EXPECT_THAT(summary_of(restarted.write(kCopy, From::kCopy)),
              testing::StartsWith(R"(null t null null; null r null)"));
}

TEST_P(DebeziumEvents, OfTwoTablesNeverShareATopic) {
  const auto topic_of = [&](std::string_view table) {
    return write({schema_line(column_of("a", "text", 25), table),
                  line_of("I", R"("new":{"id":1,"a":""})", table)})
        .at(0)
        .topic;
  };
  EXPECT_EQ(topic_of("a b"), "public.a_b");
  EXPECT_THAT(topic_of("a_b"), testing::MatchesRegex("public\\.a_b-[0-9]+"));
}

// The event of a row whose column "v" has that value.
std::string event_with(std::string_view format, const std::string& column, std::string_view value) {
  const std::string row = line_of("I", fmt::format(R"("new":{{"id":1,"v":{}}})", value));
  return Encoded(format).write({kBegin, schema_line(column), row}).at(0).value.value();
}

Json field_in(const std::string& event) {
  return Json::parse(event)["schema"]["fields"][1]["fields"][1];
}

struct Conversion {
  std::string column;
  std::string_view value;
  std::string_view type;  // in the schema
  std::string_view with_schema;
  std::string_view plain = with_schema;
};

std::string array_of(std::string_view type, Oid oid) {
  return column_of(
      "v", fmt::format("{}[]", type), 1,
      fmt::format(R"("typeinfo":{{"kind":"array","element":{{"type":"{}","typeoid":{}}}}})", type,
                  oid));
}

TEST(DebeziumValues, AreConvertedForEachStyle) {
  const auto of = [](std::string_view type, Oid oid) { return column_of("v", type, oid); };
  const std::vector<Conversion> conversions{
      {of("boolean", 16), "true", "boolean", "true"},
      {of("bigint", 20), "9223372036854775807", "int64", "9223372036854775807"},
      {of("double precision", 701), "1e+20", "double", "1.0E20"},
      {of("numeric(12,2)", 1700), "-1.50", "bytes", R"("/2o=")", R"("-1.50")"},
      {of("numeric(12,2)", 1700), R"("NaN")", "bytes", "null", R"("NAN")"},
      {of("numeric", 1700), "12.8", "struct", R"({"scale":1,"value":"AIA="})", R"("12.8")"},
      {of("money", 790), R"("$1,000.00")", "bytes", R"("AYag")", R"("1000.00")"},
      {of("bytea", 17), R"("\\x6869")", "bytes", R"("aGk=")"},
      {of("bit(9)", 1560), R"("100000010")", "bytes", R"("AgE=")"},
      {of("date", 1082), R"("1969-12-31")", "int32", "-1", R"("1969-12-31")"},
      {of("time(3) without time zone", 1083), R"("00:01:00.5")", "int32", "60500",
       R"("00:01:00.5")"},
      {of("time with time zone", 1266), R"("01:00:00+05:30")", "string", R"("19:30:00Z")"},
      {of("timestamp without time zone", 1114), R"("1970-01-02T00:00:00.25")", "int64",
       "86400250000", R"("1970-01-02T00:00:00.25")"},
      {of("timestamp with time zone", 1184), R"("2026-01-01T09:30:00.25+00:00")", "string",
       R"("2026-01-01T09:30:00.250000Z")"},
      {of("interval", 1186), R"("P1DT-1.5S")", "int64", "86398500000", R"("P0Y0M1DT0H0M-1.5S")"},
      {of("jsonb", 3802), R"({"a": 1})", "string", R"("{\"a\": 1}")"},
      {of("public.hstore", 20001), R"("\"a\"=>NULL")", "string", R"("{\"a\":null}")"},
      {array_of("integer", 23), "[[1,2],[3,null]]", "array", "[1,2,3,null]", "[[1,2],[3,null]]"},
      {of("public.vector(2)", 20002), R"("[1,-2.5e-05]")", "array", "[1.0,-2.5E-5]"},
      {of("public.sparsevec", 20003), R"("{1:1.5,3:2}/5")", "struct",
       R"({"dimensions":5,"vector":[[1,1.5],[3,2.0]]})"},
      {of("public.geometry(Point,4326)", 20004),
       R"("0101000020E6100000000000000000F03F0000000000000040")", "struct",
       R"({"wkb":"AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA==","srid":4326,"extensions":null})"},
      {array_of("text", 25), R"("[0:2]={\"a,b\",NULL,\"NULL\"}")", "array",
       R"(["a,b",null,"NULL"])"},
  };
  for (const auto& [column, value, type, with_schema, plain] : conversions) {
    SCOPED_TRACE(column);
    const std::string event = event_with("debezium", column, value);
    EXPECT_EQ(field_in(event)["type"].get<std::string>(), type);
    EXPECT_EQ(json::find(json::find(json::find(event, "payload"), "after"), "v"), with_schema);
    EXPECT_EQ(json::find(json::find(event_with("debezium-plain", column, value), "after"), "v"),
              plain);
  }
}

TEST(DebeziumValues, ThatAreSentInexactlyAreInTheLineWhereThereIsNoHeader) {
  const auto events = Encoded("debezium", {})
                          .write({kBegin, schema_line(column_of("v", "numeric", 1700)),
                                  line_of("I", R"("new":{"id":1,"v":"NaN"})"),
                                  line_of("I", R"("new":{"id":2,"v":1})")});
  const auto payload = [&](size_t at) { return Json::parse(*events.at(at).value)["payload"]; };
  EXPECT_EQ(payload(0)["wal2json.exact_values"].dump(), R"({"v":"NaN"})");
  EXPECT_FALSE(payload(1).contains("wal2json.exact_values"));
}

TEST(DebeziumValues, ThatAreSentInexactlyAreInAHeader) {
  const auto events = Encoded("debezium")
                          .write({kBegin, schema_line(column_of("v", "numeric", 1700)),
                                  line_of("I", R"("new":{"id":1,"v":"NaN"})"),
                                  line_of("I", R"("new":{"id":2,"v":1})")});
  EXPECT_EQ(events.at(0).headers.at("wal2json.exact_values"), R"({"v":"NaN"})");
  EXPECT_FALSE(events.at(1).headers.contains("wal2json.exact_values"));
}

TEST(DebeziumValues, OfAConstantDefaultAreInTheSchema) {
  const std::string column = column_of("v", "text", 25, R"("default":"'it''s'::text")");
  EXPECT_EQ(field_in(event_with("debezium", column, "null")),
            Json::parse(R"({"type":"string","optional":true,"default":"it's","field":"v"})"));
}

// The server does not show the cast from the constant's type to the column's.
TEST(DebeziumValues, OfATimestampMayHaveADateAsTheirDefault) {
  const auto more = R"("default":"'1970-01-02'::date")";
  const std::string zoned = column_of("v", "timestamp(0) with time zone", 1184, more);
  EXPECT_EQ(field_in(event_with("debezium", zoned, "null"))["default"], "1970-01-02T00:00:00Z");
  const std::string local = column_of("v", "timestamp without time zone", 1114, more);
  EXPECT_EQ(field_in(event_with("debezium", local, "null"))["default"], 86'400'000'000);
  EXPECT_THAT(event_with("debezium-plain", local, "null"), HasSubstr(R"("v":null)"));
}

}  // namespace
}  // namespace wal2json::command::test
