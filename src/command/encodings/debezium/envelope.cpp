#include "command/encodings/debezium/envelope.h"

namespace wal2json::command::debezium {
namespace {

constexpr std::string_view kConnector = "io.debezium.connector.postgresql.";

std::string source_field() {
  const Schema text = Schema::of("string");
  const Schema number = Schema::of("int64");
  const Schema snapshot =
      text.named("io.debezium.data.Enum", 1)
          .with("parameters", R"({"allowed":"true,first,first_in_data_collection,)"
                              R"(last_in_data_collection,last,false,incremental"})")
          .with("default", R"("false")");
  return struct_of({text.required("version"), text.required("connector"), text.required("name"),
                    number.required("ts_ms"), snapshot.optional("snapshot"), text.required("db"),
                    text.optional("sequence"), number.optional("ts_us"), number.optional("ts_ns"),
                    text.required("schema"), text.required("table"), number.optional("txId"),
                    number.optional("lsn"), number.optional("xmin"), text.optional("origin"),
                    number.optional("origin_lsn")})
      .named(fmt::format("{}Source", kConnector), 1)
      .required("source");
}

std::string transaction_field() {
  const Schema number = Schema::of("int64");
  return struct_of({Schema::of("string").required("id"), number.required("total_order"),
                    number.required("data_collection_order")})
      .named("event.block", 1)
      .optional("transaction");
}

}  // namespace

Schema envelope_schema(std::string_view topic, const Schema& before, const Schema& after) {
  static const std::string source = source_field();
  static const std::string transaction = transaction_field();
  const std::string value = fmt::format("{}.Value", topic);
  const Schema number = Schema::of("int64");
  return struct_of({before.named(value).optional("before"), after.named(value).optional("after"),
                    source, transaction, Schema::of("string").required("op"),
                    number.optional("ts_ms"), number.optional("ts_us"), number.optional("ts_ns")})
      .named(fmt::format("{}.Envelope", topic), 2);
}

Schema message_key_schema() {
  return struct_of({Schema::of("string").optional("prefix")})
      .named(fmt::format("{}MessageKey", kConnector), 1);
}

Schema message_schema() {
  const Schema text = Schema::of("string");
  const Schema message =
      struct_of({text.optional("prefix"), Schema::of("bytes").optional("content")})
          .named(fmt::format("{}Message", kConnector), 1);
  return struct_of({text.required("op"), Schema::of("int64").optional("ts_ms"), source_field(),
                    transaction_field(), message.required("message")})
      .named(fmt::format("{}MessageValue", kConnector), 1);
}

std::vector<Header> context_headers(std::string_view name) {
  static const std::string run = new_uuid();
  return {{"__debezium.context.connectorLogicalName", name},
          {"__debezium.context.taskId", "0"},
          {"__debezium.context.connectorName", "postgresql"},
          {"__debezium.context.runId", run}};
}

SourceInfo SourceInfo::of_transaction(const Context& context, const Change& begin,
                                      std::optional<Lsn> previous_commit) {
  return {context, begin.commit_time().time_since_epoch().count(), std::to_string(begin.xid()),
          previous_commit};
}

SourceInfo SourceInfo::of_now(const Context& context, std::optional<Lsn> previous_commit) {
  return {context, nanoseconds_now() / 1000, "null", previous_commit};
}

SourceInfo::SourceInfo(const Context& context, int64_t microseconds, std::string_view xid,
                       std::optional<Lsn> previous_commit)
    : before_snapshot_(fmt::format(R"({}{},"ts_ms":{},"snapshot":)",
                                   R"("source":{"version":")" WAL2JSON_VERSION
                                   R"(","connector":"postgresql","name":)",
                                   json::quote(context.name), microseconds / 1000)),
      before_sequence_end_(
          fmt::format(R"(,"db":{},"sequence":"[{})", json::quote(context.database),
                      previous_commit ? fmt::format(R"(\"{}\",)", *previous_commit) : "null,")),
      before_table_(fmt::format(R"(]","ts_us":{},"ts_ns":{}{})", microseconds, microseconds,
                                microseconds != 0 ? "000," : ",")),
      before_lsn_(fmt::format(R"(,"txId":{},"lsn":)", xid)) {}

void SourceInfo::put(std::string& out, std::string_view table, std::optional<Lsn> lsn,
                     std::string_view snapshot) const {
  const std::string position = lsn ? std::to_string(*lsn) : "null";
  const std::string_view quote = lsn ? R"(\")" : "";
  out.append(before_snapshot_).append(snapshot).append(before_sequence_end_);
  out.append(quote).append(position).append(quote);
  out.append(before_table_).append(table).append(before_lsn_).append(position);
  out += R"(,"xmin":null,"origin":null,"origin_lsn":null})";
}

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

void put_ending(std::string& out, char operation) {
  std::array<char, 20> digits;
  const std::string_view now(digits.data(),
                             std::to_chars(digits.begin(), digits.end(), nanoseconds_now()).ptr);
  out.append(R"(,"transaction":null,"op":")").push_back(operation);
  out.append(R"(","ts_ms":)").append(now.substr(0, now.size() - 6));
  out.append(R"(,"ts_us":)").append(now.substr(0, now.size() - 3));
  out.append(R"(,"ts_ns":)").append(now).push_back('}');
}

}  // namespace wal2json::command::debezium
