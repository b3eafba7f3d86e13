#include "command/encodings/debezium/events.h"

namespace wal2json::command::debezium {

namespace {

constexpr std::string_view kExactValuesHeader = "wal2json.exact_values";
constexpr size_t kLongestShownValue = 60;

// A header that lasts as long as this does.
class AddedHeader {
 public:
  AddedHeader(std::vector<Header>& headers, Header header, bool is_wanted = true)
      : headers_(headers), size_(headers.size()) {
    if (is_wanted) headers.push_back(header);
  }
  ~AddedHeader() { headers_.resize(size_); }
  AddedHeader(const AddedHeader&) = delete;
  AddedHeader& operator=(const AddedHeader&) = delete;

 private:
  std::vector<Header>& headers_;
  size_t size_;
};

}  // namespace

Events::Events(Sink& sink, const Context& context, Topics& topics, Style style)
    : sink_(sink),
      context_(context),
      topics_(topics),
      style_(style),
      message_opening_(opening(message_schema())),
      headers_(context_headers(context.name)) {}

const Events::Prepared& Events::prepare(Table& table) {
  if (const auto* prepared = std::any_cast<Prepared>(&table.prepared)) return *prepared;
  Topic& topic = topics_.of(table);
  auto& prepared =
      table.prepared.emplace<Prepared>(Prepared{&topic, Columns(table.schema, style_)});
  const Schema row = prepared.columns.row_schema({});
  prepared.key_opening = key_opening(topic, prepared.columns.key_schema({}));
  prepared.value_opening = value_opening(topic, row, row);
  if (!sink_.traits.has_topics || table.schema.key.empty()) return prepared;
  prepared.first_key = FirstKeyWriter::of(topic, table.schema, prepared.key_opening, style_);
  topics_.store(topic);
  return prepared;
}

std::string Events::key_opening(const Topic& topic, const Schema& key) const {
  return opening(key.named(fmt::format("{}.{}.Key", context_.name, topic.name)));
}

std::string Events::value_opening(const Topic& topic, const Schema& before,
                                  const Schema& after) const {
  if (style_ == Style::kPlain) return "";
  return envelope_schema(fmt::format("{}.{}", context_.name, topic.name), before, after).opening();
}

std::string Events::opening(const Schema& schema) const {
  return style_ == Style::kWithSchemas ? schema.opening() : "";
}

void Events::close(std::string& text) const {
  if (style_ == Style::kWithSchemas) text += '}';
}

// A materialized view's key may have NULLs, and any number of rows can have those.
void Events::make_key(Key& key, const Prepared& table, const Row& row) {
  key.bytes.clear();
  if (!sink_.traits.has_topics || !table.columns.has_key_in(row)) return;
  if (table.columns.has_null_in_key(row)) {
    if (!warned_.insert(table.topic->json_name).second) return;
    return warn(
        fmt::format("{} has rows with NULL in its unique index, which are sent with no key",
                    Table::named(table.topic->json_name).label()),
        "A consumer that goes by keys lacks them. Define it so that those columns have no NULL.");
  }
  if (table.first_key) key.first_payload = table.first_key->payload_of(row);
  Exceptions exceptions;
  key.bytes = table.key_opening;
  table.columns.put_key(key.bytes, row, exceptions);
  close(key.bytes);
  if (exceptions.schemas.empty()) return;
  key.bytes.replace(0, table.key_opening.size(),
                    key_opening(*table.topic, table.columns.key_schema(exceptions.schemas)));
}

std::string Events::payload_of_key(const Prepared& table, const Row& row) {
  std::string key;
  Exceptions exceptions;
  table.columns.put_key(key, row, exceptions);
  return key;
}

void Events::make_value(Table& table, const Place& place, char operation, const Row& before,
                        const Row& after) {
  const Prepared& prepared = prepare(table);
  const Columns& columns = prepared.columns;
  Exceptions in_before;
  Exceptions in_after;
  value_ = prepared.value_opening;
  columns.put_row(value_ += R"({"before":)", before, in_before);
  columns.put_row(value_ += R"(,"after":)", after, in_after);
  place.source.put(value_ += ',', table.json_name, place.lsn, place.snapshot);
  put_ending(value_, operation);
  note_inexact_values(table, after, in_after.inexact);
  if (!sink_.traits.has_topics && !exact_values_.empty()) {  // a line has no headers
    value_.insert(value_.size() - 1, fmt::format(R"(,"{}":{})", kExactValuesHeader, exact_values_));
  }
  close(value_);
  if (in_before.schemas.empty() && in_after.schemas.empty()) return;
  value_.replace(0, prepared.value_opening.size(),
                 value_opening(*prepared.topic, columns.row_schema(in_before.schemas),
                               columns.row_schema(in_after.schemas)));
}

void Events::note_inexact_values(const Table& table, const Row& row,
                                 const std::vector<size_t>& columns) {
  exact_values_.clear();
  for (const size_t index : columns) {
    const Column& column = table.schema.columns[index];
    const std::string_view value = row.cells[index].json;
    add_item(exact_values_, fmt::format(R"("{}":{})", column.json_name, value));
    const std::string label =
        fmt::format("column {} of table {}", in_quotes(column.name), table.label());
    if (!warned_.insert(label).second) continue;
    warn(fmt::format(
             "{} has values that Debezium's type cannot hold, such as {}, which are sent inexactly",
             label, mended(value.substr(0, kLongestShownValue))),
         fmt::format("Each event has them in {}. --format debezium-plain sends them as they are.",
                     kExactValuesHeader));
  }
  if (!exact_values_.empty()) exact_values_ = fmt::format("{{{}}}", exact_values_);
}

HeldRows::Place Events::place_of(const Prepared& table, const Key& key, const Row& row) {
  const Topic& topic = *table.topic;
  if (!table.first_key)
    return {payload_of_key(table, row), sink_.partition_of(topic.name, key.bytes)};
  std::string bytes = table.first_key->opening() + key.first_payload;
  close(bytes);
  return {key.first_payload, sink_.partition_of(topic.name, bytes)};
}

// `row` has the key.
void Events::send(const Prepared& table, const Key& key, const Row& row,
                  std::optional<std::string_view> value) {
  const AddedHeader exact(headers_, {kExactValuesHeader, exact_values_},
                          value && !exact_values_.empty());
  const Topic& topic = *table.topic;
  if (key.bytes.empty())
    return send(topic, {.value = value, .partition = Event::Partition::kFirst});
  if (!table.first_key && topic.held == nullptr)
    return send(topic, {.value = value, .key = key.bytes});
  const HeldRows::Place at = place_of(table, key, row);
  const AddedHeader first(headers_, {kFirstKeyHeader, at.name},
                          table.first_key && at.name != payload_of_key(table, row));
  send(topic, {.value = value,
               .key = key.bytes,
               .partition = Event::Partition::kNumbered,
               .partition_number = at.partition});
}

// The event's own offset is not known yet, but it is not before the discard's end.
void Events::send(const Topic& topic, Event event, bool is_noted) {
  if (!event.key && leaves_out_keyless(topic)) return;
  event.topic = topic.name;
  event.headers = headers_;
  sink_.write(event);
  if (is_noted && topic.held != nullptr)
    topic.held->note(event, topic.held->end_of(event.partition_number));
}

// A compacted topic keeps no history, so a later copy can make up for them. Without copies, the
// sink's error must stop the command.
bool Events::leaves_out_keyless(const Topic& topic) {
  return context_.takes_snapshots && !context_.sends_truncates && sink_.is_compacted(topic.name);
}

// Compaction would remove the event that has the values.
bool Events::needs_unchanged_values(const Prepared& table) {
  if (!Columns::has_unchanged_value(new_row_)) return false;
  Topic& topic = *table.topic;
  if (table.columns.needs_unchanged_values(old_row_, new_row_) || sink_.is_compacted(topic.name))
    return true;
  if (sink_.traits.has_topics && !std::exchange(topic.has_placeholders, true)) topics_.store(topic);
  return false;
}

// A change that does not say which row it is about follows a stale, and so a copy will mend it.
Events::Outcome Events::write_row(const Change& change, const Place& place, bool is_read) {
  Table& table = *change.table;
  const Prepared& prepared = prepare(table);
  change.read_rows(old_row_, new_row_);
  // A partition's identity may lack its root's key, which must never be made up.
  const bool lacks_old_key = !table.schema.key.empty() && !prepared.columns.has_key_in(old_row_);
  if (lacks_old_key) old_row_.kind = Row::Kind::kNone;
  if (change.kind == Change::Kind::kDelete) {
    make_key(old_key_, prepared, old_row_);
    if (lacks_old_key && sink_.traits.has_topics) return Outcome::kWritten;
    if (old_key_.bytes.empty() && leaves_out_keyless(*prepared.topic)) return Outcome::kLacksKey;
    write_delete(table, place);
    return Outcome::kWritten;
  }
  make_key(new_key_, prepared, new_row_);
  if (new_key_.bytes.empty() && leaves_out_keyless(*prepared.topic)) return Outcome::kLacksKey;
  const bool is_update = change.kind == Change::Kind::kUpdate;
  if (is_update && !change.is_completed && needs_unchanged_values(prepared))
    return Outcome::kLacksValues;
  if (!prepared.topic->has_rows) note_first_row(*prepared.topic);
  if (!is_update) {
    write_insert(table, place, is_read ? 'r' : 'c');
  } else if (prepared.columns.keys_differ(old_row_, new_row_)) {
    write_change_of_key(table, place);
  } else {
    make_value(table, place, 'u', old_row_.kind == Row::Kind::kWhole ? old_row_ : no_row_,
               new_row_);
    send(prepared, new_key_, new_row_, value_);
  }
  return Outcome::kWritten;
}

void Events::write_old_row(const Change& change, const Place& place) {
  change.read_rows(new_row_, old_row_);
  if (new_row_.kind != Row::Kind::kWhole) return;
  const Prepared& prepared = prepare(*change.table);
  make_key(new_key_, prepared, new_row_);
  if (!prepared.topic->has_rows) note_first_row(*prepared.topic);
  write_insert(*change.table, place, 'r', true);
}

// Retention may have dropped the deletes that emptied the topic, and that is no loss.
void Events::note_first_row(Topic& topic) {
  if (!topic.starts.empty() && !topic.discard) topic.starts = sink_.ends_of(topic.name);
  topic.has_rows = true;
  topics_.store(topic);
}

// If consumers still hold a row with that key, this one takes its place.
void Events::write_insert(Table& table, const Place& place, char operation, bool may_skip) {
  const Prepared& prepared = prepare(table);
  make_value(table, place, operation, no_row_, new_row_);
  HeldRows* held = prepared.topic->held;
  if (held == nullptr || new_key_.bytes.empty()) return send(prepared, new_key_, new_row_, value_);
  const HeldRows::Place at = place_of(prepared, new_key_, new_row_);
  const Holding holding = held->at(at);
  if (holding.empty()) return send(prepared, new_key_, new_row_, value_);
  const HeldRow row = held->row_in(new_key_.bytes, value_);
  if (may_skip && holding.is_only(row)) return;
  write_steps(*prepared.topic, at, holding.steps_to(&row), place, operation, exact_values_);
}

void Events::write_delete(Table& table, const Place& place) {
  make_value(table, place, 'd', old_row_, no_row_);
  send(prepare(table), old_key_, old_row_, value_);
  send(prepare(table), old_key_, old_row_, std::nullopt);
}

void Events::write_change_of_key(Table& table, const Place& place) {
  make_key(old_key_, prepare(table), old_row_);
  const std::string from = payload_of_key(prepare(table), old_row_);
  const std::string to = payload_of_key(prepare(table), new_row_);
  const AddedHeader header(headers_, {"__debezium.newkey", to});
  write_delete(table, place);
  headers_.back() = {"__debezium.oldkey", from};
  write_insert(table, place, 'c');
}

void Events::write_steps(const Topic& topic, const HeldRows::Place& at,
                         const std::vector<Step>& steps, const Place& place, char insertion,
                         std::string_view exact_values) {
  for (const Step& step : steps) {
    const StepSource source{place, insertion, exact_values, &step == &steps.back()};
    if (!write_step(topic, at, step, source, false)) write_large_step(topic, at, step, source);
  }
  if (at.has_key() && !steps.empty()) topic.held->note_settled(at, steps.back().after);
}

// Gives false, and writes nothing, if `before` may make the event too large and `is_needed` is not
// set.
bool Events::write_step(const Topic& topic, const HeldRows::Place& at, const Step& step,
                        const StepSource& source, bool is_needed) {
  const std::string end = fmt::to_string(topic.held->end_of(at.partition));
  const AddedHeader first(headers_, {kFirstKeyHeader, at.name},
                          at.has_key() && at.name != step.key->key);
  const AddedHeader replaces(headers_, {kReplacesHeader, end}, source.is_last);
  const AddedHeader exact(headers_, {kExactValuesHeader, source.exact_values},
                          source.is_last && !source.exact_values.empty());
  Event event{.topic = topic.name,
              .partition = Event::Partition::kNumbered,
              .headers = headers_,
              .partition_number = at.partition};
  std::string key;
  if (at.has_key()) {
    close(key = topic.held->schema(step.key->key_schema) + step.key->key);
    event.key = key;
  }
  if (step.before != nullptr || step.after != nullptr) {
    make_value(topic, step, source.place, source.insertion);
    event.value = value_;
  }
  if (!is_needed && step.before != nullptr && !sink_.has_room_for(event)) return false;
  send(topic, event, !at.has_key());
  return true;
}

// Two rows that each fitted an event may not fit one together. And a row whose large values came in
// several events may fit none: it was not under REPLICA IDENTITY FULL, so no consumer counts it.
void Events::write_large_step(const Topic& topic, const HeldRows::Place& at, const Step& step,
                              const StepSource& source) {
  HeldRow before = *step.before;
  if (before.text.size() > topic.held->largest_value())
    before.text = without_large_values(before.text);
  StepSource of_delete = source;
  of_delete.is_last &= step.after == nullptr;
  write_step(topic, at, {&before, &before}, of_delete, true);
  if (step.after != nullptr) write_step(topic, at, {step.key, nullptr, step.after}, source, true);
}

// Each row has the schema that it was sent with.
void Events::make_value(const Topic& topic, const Step& step, const Place& place, char insertion) {
  const std::string& before =
      topic.held->schema((step.before != nullptr ? step.before : step.after)->fields);
  const std::string& after =
      topic.held->schema((step.after != nullptr ? step.after : step.before)->fields);
  if (step_schemas_ != std::tie(topic.name, before, after)) {
    step_schemas_ = {topic.name, before, after};
    step_opening_ = value_opening(topic, Schema::of_struct(before), Schema::of_struct(after));
  }
  const auto text_of = [](const HeldRow* row) {
    return row != nullptr ? std::string_view(row->text) : "null";
  };
  value_ = step_opening_;
  value_.append(R"({"before":)").append(text_of(step.before));
  value_.append(R"(,"after":)").append(text_of(step.after));
  place.source.put(value_ += ',', topic.json_name, place.lsn, place.snapshot);
  put_ending(value_, step.after == nullptr ? 'd' : step.before != nullptr ? 'u' : insertion);
  close(value_);
}

// It is sent once, since a consumer empties the whole table for each one that it sees.
void Events::write_truncate(Table& table, const Place& place) {
  make_value(table, place, 't', no_row_, no_row_);
  send(prepare(table), Key(), no_row_, value_);
}

void Events::write_message(const Change& change, const Place& place) {
  const std::string prefix = fmt::format(R"({{"prefix":{})", change.json_prefix());
  std::string key = fmt::format("{}{}}}", opening(message_key_schema()), prefix);
  close(key);

  value_ =
      fmt::format(R"({}{{"op":"m","ts_ms":{},)", message_opening_, nanoseconds_now() / 1'000'000);
  place.source.put(value_, R"("schema":"","table":"")", place.lsn);
  value_ += fmt::format(R"(,"transaction":null,"message":{},"content":)", prefix);
  put_base64(value_, change.content());
  close(value_ += "}}");
  sink_.write({value_, "message", key});
}

}  // namespace wal2json::command::debezium
