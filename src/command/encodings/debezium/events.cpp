#include "command/encodings/debezium/events.h"

namespace wal2json::command::debezium {

Events::Events(Sink& sink, const Context& context, Topics& topics, Style style)
    : sink_(sink),
      context_(context),
      topics_(topics),
      style_(style),
      message_opening_(opening(message_schema())),
      headers_(context_headers(context.name)) {}

const Events::Prepared& Events::prepare(Table& table) {
  if (const auto* prepared = std::any_cast<Prepared>(&table.prepared)) return *prepared;
  auto& prepared =
      table.prepared.emplace<Prepared>(Prepared{&topics_.of(table), Columns(table.schema, style_)});
  prepared.key_opening = key_opening(prepared, {});
  prepared.value_opening = value_opening(prepared, {}, {});
  return prepared;
}

std::string Events::key_opening(const Prepared& table, const FieldSchemas& overrides) const {
  const std::string name = fmt::format("{}.{}.Key", context_.name, table.topic->name);
  return opening(table.columns.key_schema(overrides).named(name));
}

std::string Events::value_opening(const Prepared& table, const FieldSchemas& before,
                                  const FieldSchemas& after) const {
  if (style_ == Style::kPlain) return "";
  return envelope_schema(fmt::format("{}.{}", context_.name, table.topic->name),
                         table.columns.row_schema(before), table.columns.row_schema(after))
      .opening();
}

std::string Events::opening(const Schema& schema) const {
  return style_ == Style::kWithSchemas ? schema.opening() : "";
}

void Events::close(std::string& text) const {
  if (style_ == Style::kWithSchemas) text += '}';
}

void Events::make_key(std::string& key, const Prepared& table, const Row& row) const {
  key.clear();
  if (!sink_.traits.has_topics || !table.columns.has_key_in(row)) return;
  FieldSchemas overrides;
  key = table.key_opening;
  table.columns.put_key(key, row, overrides);
  close(key);
  if (!overrides.empty()) key.replace(0, table.key_opening.size(), key_opening(table, overrides));
}

std::string Events::payload_of_key(const Prepared& table, const Row& row) {
  std::string key;
  FieldSchemas overrides;
  table.columns.put_key(key, row, overrides);
  return key;
}

void Events::make_value(Table& table, const Place& place, char operation, const Row& before,
                        const Row& after) {
  const Prepared& prepared = prepare(table);
  FieldSchemas in_before;
  FieldSchemas in_after;
  value_ = prepared.value_opening;
  prepared.columns.put_row(value_ += R"({"before":)", before, in_before);
  prepared.columns.put_row(value_ += R"(,"after":)", after, in_after);
  place.source.put(value_ += ',', table.json_name, place.lsn, place.snapshot);
  put_ending(value_, operation);
  close(value_);
  if (in_before.empty() && in_after.empty()) return;
  value_.replace(0, prepared.value_opening.size(), value_opening(prepared, in_before, in_after));
}

void Events::send(const Prepared& table, std::string_view key,
                  std::optional<std::string_view> value) {
  Event event{value, table.topic->name, std::nullopt, Event::Partition::kFirst, headers_};
  if (!key.empty()) {
    event.key = key;
    event.partition = Event::Partition::kByKey;
  }
  sink_.write(event);
}

void Events::write_row(const Change& change, const Place& place, bool is_read) {
  Table& table = *change.table;
  const Prepared& prepared = prepare(table);
  change.read_rows(old_row_, new_row_);
  // A partition's identity may lack its root's key, which must never be made up.
  if (!table.schema.key.empty() && !prepared.columns.has_key_in(old_row_))
    old_row_.kind = Row::Kind::kNone;
  if (change.kind == Change::Kind::kDelete) {
    make_key(old_key_, prepared, old_row_);
    return write_delete(table, place);
  }
  if (!prepared.topic->has_rows) topics_.set_has_rows(table, true);
  make_key(new_key_, prepared, new_row_);
  if (prepared.columns.keys_differ(old_row_, new_row_)) return write_change_of_key(table, place);

  const char insertion = is_read ? 'r' : 'c';
  make_value(table, place, change.kind == Change::Kind::kUpdate ? 'u' : insertion,
             old_row_.kind == Row::Kind::kWhole ? old_row_ : no_row_, new_row_);
  send(prepared, new_key_, value_);
}

void Events::write_delete(Table& table, const Place& place) {
  make_value(table, place, 'd', old_row_, no_row_);
  send(prepare(table), old_key_, value_);
  send(prepare(table), old_key_, std::nullopt);
}

void Events::write_change_of_key(Table& table, const Place& place) {
  make_key(old_key_, prepare(table), old_row_);
  const std::string from = payload_of_key(prepare(table), old_row_);
  const std::string to = payload_of_key(prepare(table), new_row_);
  headers_.push_back({"__debezium.newkey", to});
  write_delete(table, place);
  headers_.back() = {"__debezium.oldkey", from};
  make_value(table, place, 'c', no_row_, new_row_);
  send(prepare(table), new_key_, value_);
  headers_.pop_back();
}

// It is sent once, since a consumer empties the whole table for each one that it sees.
void Events::write_truncate(Table& table, const Place& place) {
  make_value(table, place, 't', no_row_, no_row_);
  send(prepare(table), "", value_);
  topics_.set_has_rows(table, false);
}

void Events::write_message(const Change& change, const Place& place) {
  const std::string prefix = fmt::format(R"({{"prefix":{})", change.json_prefix());
  new_key_ = fmt::format("{}{}}}", opening(message_key_schema()), prefix);
  close(new_key_);

  value_ =
      fmt::format(R"({}{{"op":"m","ts_ms":{},)", message_opening_, nanoseconds_now() / 1'000'000);
  place.source.put(value_, R"("schema":"","table":"")", place.lsn);
  value_ += fmt::format(R"(,"transaction":null,"message":{},"content":)", prefix);
  put_base64(value_, change.content());
  close(value_ += "}}");
  sink_.write({value_, "message", new_key_});
}

}  // namespace wal2json::command::debezium
