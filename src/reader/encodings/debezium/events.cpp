#include "reader/encodings/debezium/events.h"

namespace wal2json::reader::debezium {

Events::Events(Destination& destination, const Context& context, Topics& topics, Style style)
    : destination_(destination),
      context_(context),
      topics_(topics),
      style_(style),
      message_opening_(opening(message_schema())),
      headers_(context_headers(context.name)) {}

const Events::Prepared& Events::prepare(Table& table) {
  if (const auto* prepared = std::any_cast<Prepared>(&table.prepared)) return *prepared;
  auto& prepared =
      table.prepared.emplace<Prepared>(Prepared{&topics_.of(table), Columns(table, style_)});
  prepared.key_opening = key_opening(prepared, {});
  prepared.value_opening = value_opening(prepared, {}, {});
  return prepared;
}

std::string Events::key_opening(const Prepared& table, const Misfits& misfits) const {
  const std::string name = concat(context_.name, ".", table.topic->name, ".Key");
  return opening(table.columns.key_schema(misfits).named(name));
}

std::string Events::value_opening(const Prepared& table, const Misfits& before,
                                  const Misfits& after) const {
  if (style_ == Style::kPlain) return "";
  return envelope_schema(concat(context_.name, ".", table.topic->name),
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
  if (!destination_.traits.has_topics || !table.columns.has_key_in(row)) return;
  Misfits misfits;
  key = table.key_opening;
  table.columns.put_key(key, row, misfits);
  close(key);
  if (!misfits.empty()) key.replace(0, table.key_opening.size(), key_opening(table, misfits));
}

std::string Events::payload_of_key(const Prepared& table, const Row& row) {
  std::string key;
  Misfits misfits;
  table.columns.put_key(key, row, misfits);
  return key;
}

void Events::make_value(Table& table, const Place& place, char operation, const Row& before,
                        const Row& after) {
  const Prepared& prepared = prepare(table);
  Misfits in_before;
  Misfits in_after;
  value_ = prepared.value_opening;
  prepared.columns.put_row(value_ += R"({"before":)", before, in_before);
  prepared.columns.put_row(value_ += R"(,"after":)", after, in_after);
  place.source.put(value_ += ',', table.fields, place.lsn, place.snapshot);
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
  destination_.write(event);
}

void Events::write_row(const Record& record, const Place& place, bool is_read) {
  Table& table = *record.table;
  const Prepared& prepared = prepare(table);
  prepared.columns.read(record, old_row_, new_row_);
  if (record.action == Action::kDelete) {
    make_key(old_key_, prepared, old_row_);
    return write_delete(table, place);
  }
  if (!prepared.topic->has_rows) topics_.set_has_rows(table, true);
  make_key(new_key_, prepared, new_row_);
  if (prepared.columns.keys_differ(old_row_, new_row_)) return write_change_of_key(table, place);

  const char insertion = is_read ? 'r' : 'c';
  make_value(table, place, record.action == Action::kUpdate ? 'u' : insertion,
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

void Events::write_message(const Record& record, const Place& place) {
  const std::string prefix = concat(R"({"prefix":)", json::find(record.text, "prefix"));
  new_key_ = concat(opening(message_key_schema()), prefix, "}");
  close(new_key_);

  value_ = concat(message_opening_, R"({"op":"m","ts_ms":)", nanoseconds_now() / 1'000'000, ",");
  place.source.put(value_, R"("schema":"","table":"")", place.lsn);
  value_ += concat(R"(,"transaction":null,"message":)", prefix, R"(,"content":)");
  if (const std::string_view text = json::find(record.text, "content"); !text.empty()) {
    put_base64(value_, json::to_string(text));
  } else {
    put_base64_of_hex(value_, bare(json::find(record.text, "content_hex")));
  }
  close(value_ += "}}");
  destination_.write({value_, "message", new_key_});
}

}  // namespace wal2json::reader::debezium
