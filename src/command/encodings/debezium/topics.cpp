#include "command/encodings/debezium/topics.h"

#include "command/base/json.h"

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

}  // namespace

Topics::Topics(Context& context) : changes_(context.changes) {
  for (const auto& [name, value] : context.stored) {
    if (!name.starts_with(kEntry)) continue;
    const Topic topic{json::to_string(json::find(value, "topic")),
                      json::find(value, "has_rows") == "true",
                      static_cast<Oid>(parse_number(json::find(value, "copied_table")).value_or(0)),
                      parse_number(json::find(value, "copied_at")).value_or(0)};
    by_table_[name.substr(kEntry.size())] = topic;
    names_.insert(topic.name);
  }
}

// Debezium would mix the rows of two tables whose names come out alike.
const Topic& Topics::of(const Table& table) {
  const auto [entry, is_new] = by_table_.try_emplace(table.json_name);
  Topic& topic = entry->second;
  if (!is_new) return topic;
  topic.name = with_underscores(fmt::format("{}.{}", table.name.schema, table.name.table));
  if (names_.contains(topic.name)) topic.name += fmt::format("-{}", digest(table.json_name));
  names_.insert(topic.name);
  store(table, topic);
  return topic;
}

void Topics::set_has_rows(const Table& table, bool has_rows) {
  if (of(table).has_rows == has_rows) return;
  Topic& topic = by_table_.at(table.json_name);
  topic.has_rows = has_rows;
  store(table, topic);
}

void Topics::forget(const Table& table) {
  names_.erase(of(table).name);
  by_table_.erase(table.json_name);
  changes_[fmt::format("{}{}", kEntry, table.json_name)] = "";
}

void Topics::store(const Table& table, const Topic& topic) {
  changes_[fmt::format("{}{}", kEntry, table.json_name)] = fmt::format(
      R"({{"topic":{},"has_rows":{},"copied_table":{},"copied_at":{}}})", json::quote(topic.name),
      topic.has_rows ? "true" : "false", topic.copied_table, topic.copied_at);
}

}  // namespace wal2json::command::debezium
