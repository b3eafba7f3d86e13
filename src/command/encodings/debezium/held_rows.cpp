#include "command/encodings/debezium/held_rows.h"

namespace wal2json::command::debezium {
namespace {

constexpr std::string_view kSchemaStart = R"({"schema":{)";

Error other_format() {
  return {Error::kTable, "its topic has events in another format"};
}

std::optional<std::string_view> header_in(const Event& event, std::string_view name) {
  const auto found = std::ranges::find(event.headers, name, &Header::name);
  return found != event.headers.end() ? std::optional(found->value) : std::nullopt;
}

// All of a key or a value that comes before its payload.
std::string_view opening_in(std::string_view text) {
  const std::string_view payload = json::Members(text).skip_to("payload");
  if (!text.starts_with(kSchemaStart) || payload.empty()) throw other_format();
  return text.substr(0, text.size() - payload.size());
}

// As Schema::of_struct takes them.
std::string_view fields_of_row(std::string_view opening, size_t place) {
  const auto rows = json::elements(json::find(json::find(opening, "schema"), "fields"));
  const std::string_view fields = rows.size() > place ? json::find(rows[place], "fields") : "";
  if (fields.size() < 2) throw other_format();
  return fields.substr(1, fields.size() - 2);
}

}  // namespace

// The reader of JSON calls text that it cannot read a permanent error.
void HeldRows::note(const Event& event, int64_t offset) try {
  note_checked(event, offset);
} catch (const Error& error) {
  if (error.kind == Error::kPermanent) throw other_format();
  throw;
}

void HeldRows::note_checked(const Event& event, int64_t offset) {
  if (!event.key && !event.value) return;
  HeldRow key = event.key ? key_in(*event.key) : HeldRow();
  key.offset = offset;
  const std::string_view payload = event.value ? payload_in(*event.value) : "";
  largest_value_ = std::max(largest_value_, payload.size());
  const auto row_named = [&](std::string_view name, uint32_t fields) -> std::optional<HeldRow> {
    const std::string_view text = event.value ? json::find(payload, name) : "null";
    if (text == "null") return std::nullopt;
    if (!text.starts_with('{')) throw other_format();
    return HeldRow{std::string(text), fields, key.key_schema, key.key, offset};
  };
  const std::optional<HeldRow> before = row_named("before", value_opening_.before);
  std::optional<HeldRow> after = row_named("after", value_opening_.after);
  if (!event.key) return note_keyless(event, before, after);

  const std::string name(header_in(event, kFirstKeyHeader).value_or(key.key));
  update({name, event.partition_number}, [&](Holding& holding) {
    if (header_in(event, kReplacesHeader)) {
      holding = {};
    } else if (!event.value) {
      holding.take_tombstone(key);
    } else if (before || !after) {
      holding.take_back(before ? std::string_view(before->text) : "");
    } else if (holding.latest() != nullptr && json::find(payload, "op") == R"("u")") {
      after->text = with_values_of(holding.latest()->text, after->text);
      holding.take_back("");
    }
    if (after) holding.add(std::move(*after));
  });
}

void HeldRows::note_settled(const Place& place, const HeldRow* row) {
  Holding holding;
  if (row != nullptr)
    holding.add({row->text, row->fields, row->key_schema, row->key, end_of(place.partition)});
  holdings_.put(key_of(place), holding.bytes());
}

// A truncate has an order with the rest only if the topic has one partition. Otherwise some
// consumers may still have any row.
void HeldRows::note_keyless(const Event& event, const std::optional<HeldRow>& before,
                            const std::optional<HeldRow>& after) {
  const bool is_truncate = json::find(payload_in(event.value.value()), "op") == R"("t")";
  if (is_truncate && topic_.discard.value().ends.size() == 1) return holdings_.clear();
  const auto place_of = [&](const HeldRow& row) {
    return Place{fmt::to_string(digest_of_row(row.text)), event.partition_number};
  };
  if (before) {
    std::optional<int64_t> end;
    if (const auto header = header_in(event, kReplacesHeader)) end = parse_number(*header);
    update(place_of(*before), [&](Holding& holding) { holding.remove_equal(end); });
  }
  if (after) {
    update(place_of(*after),
           [&](Holding& holding) { holding.add_equal(*after, end_of(event.partition_number)); });
  }
}

HeldRow HeldRows::row_in(std::string_view key, std::string_view value) {
  HeldRow row = key_in(key);
  row.text = json::find(payload_in(value), "after");
  row.fields = value_opening_.after;
  return row;
}

HeldRow HeldRows::key_in(std::string_view key) {
  Opening& opening = key_opening_;
  if (style_ == Style::kWithSchemas) {
    if (opening.text.empty() || !key.starts_with(opening.text))
      opening = {std::string(opening_in(key))};
    key = key.substr(opening.text.size(), key.size() - opening.text.size() - 1);
  }
  if (!key.starts_with('{')) throw other_format();
  return {.key_schema = number_of(opening.text), .key = std::string(key)};
}

std::string_view HeldRows::payload_in(std::string_view value) {
  Opening& opening = value_opening_;
  if (style_ == Style::kPlain) {
    opening.before = opening.after = number_of("");
  } else if (opening.text.empty() || !value.starts_with(opening.text)) {
    const std::string_view text = opening_in(value);
    opening = {std::string(text), number_of(fields_of_row(text, 0)),
               number_of(fields_of_row(text, 1))};
  }
  return value.substr(opening.text.size());
}

uint32_t HeldRows::number_of(std::string_view schema) {
  if (const auto found = numbers_.find(schema); found != numbers_.end()) return found->second;
  const auto added = numbers_.emplace(schema, schemas_.size()).first;
  schemas_.push_back(&added->first);
  return added->second;
}

void HeldRows::update(const Place& place, const std::function<void(Holding&)>& change) {
  Holding holding = at(place);
  change(holding);
  holdings_.put(key_of(place), holding.bytes());
}

// No JSON has a NUL, so a key's partitions are neighbours.
std::string HeldRows::key_of(const Place& place) {
  return place.name + '\0' + std::to_string(place.partition);
}

std::optional<std::pair<HeldRows::Place, Holding>> HeldRows::next(
    const std::optional<Place>& after) {
  const auto entry = holdings_.first_from(after ? key_of(*after) + '\0' : "");
  if (!entry) return std::nullopt;
  const size_t mark = entry->key.rfind('\0');
  return {{{entry->key.substr(0, mark), std::stoi(entry->key.substr(mark + 1))},
           Holding::read(entry->value)}};
}

bool HeldRows::is_live_elsewhere(const Place& place) {
  for (auto other = next(Place{place.name, -1}); other && other->first.name == place.name;
       other = next(other->first)) {
    const int partition = other->first.partition;
    const HeldRow* latest = other->second.latest();
    if (partition != place.partition && latest != nullptr && latest->offset >= end_of(partition))
      return true;
  }
  return false;
}

}  // namespace wal2json::command::debezium
