#include "command/encodings/debezium/topics.h"

#include <nlohmann/json.hpp>

namespace wal2json::command::debezium {
namespace {

constexpr std::string_view kEntry = "debezium ";

// Debezium puts an underscore for each of Java's characters that Kafka does not allow. One that
// takes four bytes is two of those.
std::string with_underscores(std::string_view name) {
  std::string result;
  for (const char byte : name) {
    const auto code = static_cast<uint8_t>(byte);
    if (is_digit(byte) || (to_lower(byte) >= 'a' && to_lower(byte) <= 'z') || byte == '.' ||
        byte == '-') {
      result += byte;
    } else if (code < 0x80 || code >= 0xc0) {
      result += code >= 0xf0 ? "__" : "_";
    }
  }
  return result;
}

using Json = nlohmann::json;

Json json_of(const Topic& topic) {
  Json entry{{"topic", topic.name},
             {"has_rows", topic.has_rows},
             {"is_outdated", topic.is_outdated},
             {"is_stale", topic.is_stale},
             {"copied_table", topic.copied_table},
             {"copied_at", topic.copied_at},
             {"starts", topic.starts}};
  if (topic.is_of_first_release) entry.erase("starts");
  if (const auto& layout = topic.layout) {
    entry["layout"] = {{"table", layout->table},
                       {"fields", layout->fields},
                       {"key_schema", layout->key_schema},
                       {"has_key", layout->has_key}};
  }
  if (topic.has_placeholders) entry["has_placeholders"] = true;
  for (const FirstKey& key : topic.first_keys) {
    Json& stored = entry["first_keys"].emplace_back(
        Json{{"opening", key.opening}, {"ignores_scale", key.ignores_scale}});
    for (const auto& [name, type, type_name] : key.columns) {
      stored["columns"].push_back({name, type, type_name});
    }
  }
  if (const auto& discard = topic.discard) {
    entry["discard"] = {{"ends", discard->ends}, {"awaits_copy", discard->awaits_copy}};
    if (discard->lsn) entry["discard"]["lsn"] = *discard->lsn;
  }
  return entry;
}

Topic topic_in(std::string_view text) try {
  const Json entry = Json::parse(text);
  Topic topic{.name = entry.at("topic"),
              .has_rows = entry.at("has_rows"),
              .is_outdated = entry.value("is_outdated", false),
              .is_stale = entry.value("is_stale", false),
              .copied_table = entry.value("copied_table", Oid{0}),
              .copied_at = entry.value("copied_at", Lsn{0}),
              .has_placeholders = entry.value("has_placeholders", false),
              .starts = entry.value("starts", Offsets()),
              .is_of_first_release = !entry.contains("starts")};
  if (const auto layout = entry.find("layout"); layout != entry.end()) {
    topic.layout = {layout->at("table"), layout->at("fields"), layout->at("key_schema"),
                    layout->at("has_key")};
  }
  for (const Json& stored : entry.value("first_keys", Json::array())) {
    FirstKey key{.opening = stored.at("opening"), .ignores_scale = stored.at("ignores_scale")};
    for (const Json& column : stored.at("columns")) {
      key.columns.push_back({column.at(0), column.at(1), column.at(2)});
    }
    topic.first_keys.push_back(std::move(key));
  }
  if (const auto discard = entry.find("discard"); discard != entry.end()) {
    topic.discard = {discard->at("ends"), discard->at("awaits_copy")};
    if (discard->contains("lsn")) topic.discard->lsn = discard->at("lsn").get<Lsn>();
  }
  return topic;
} catch (const Json::exception& error) {
  throw Error(Error::kPermanent, fmt::format("the state of a topic is damaged: {}", error.what()));
}

}  // namespace

// The first release did not look for the rows of an earlier writer, such as Debezium itself.
Topics::Topics(Sink& sink, Context& context) : sink_(sink), changes_(context.changes) {
  const std::vector<std::string> lost = sink.lost_topics();
  for (const auto& [entry, value] : context.stored) {
    if (!entry.starts_with(kEntry)) continue;
    const std::string table = entry.substr(kEntry.size());
    Topic& topic = by_table_[table] = topic_in(value);
    topic.json_name = table;
    names_.insert(topic.name);
    if (!lost.empty() && std::ranges::count(lost, sink.name_of_topic(topic.name)) > 0) {
      store(topic = {.json_name = table, .name = topic.name});
    } else if (topic.is_of_first_release && !topic.has_rows && !context.sends_truncates) {
      topic.has_rows = sink.has_had_events(topic.name);
    }
  }
}

// Debezium would mix the rows of two tables whose names come out alike.
Topic& Topics::of(const Table& table) {
  if (const auto found = by_table_.find(table.json_name); found != by_table_.end()) {
    return found->second;
  }
  std::string name = with_underscores(fmt::format("{}.{}", table.name.schema, table.name.table));
  if (names_.contains(name)) name += fmt::format("-{}", digest(table.json_name));
  names_.insert(name);
  const bool has_rows = sink_.has_had_events(name);
  Topic& topic = by_table_[table.json_name] = {table.json_name, name, has_rows};
  store(topic);
  return topic;
}

void Topics::store(const Topic& topic) {
  changes_[fmt::format("{}{}", kEntry, topic.json_name)] =
      json_of(topic).dump(-1, ' ', false, Json::error_handler_t::replace);
}

void Topics::forget(const Topic& topic) {
  changes_[fmt::format("{}{}", kEntry, topic.json_name)] = "";
  names_.erase(topic.name);
  by_table_.erase(by_table_.find(topic.json_name));
}

}  // namespace wal2json::command::debezium
