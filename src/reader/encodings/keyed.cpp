// Format 3 for a destination with topics. Each partition can be applied without the others: it has
// every change of its own keys, in order, and every record that is about the whole table.

#include <array>
#include <utility>

#include "reader/base/json.h"
#include "reader/encodings/encoding.h"

namespace wal2json::reader {
namespace {

// A byte that Kafka does not allow, or that would make two names alike, is written in hex.
std::string escaped(std::string_view name) {
  std::string result;
  for (const char byte : name) {
    if (is_digit(byte) || (to_lower(byte) >= 'a' && to_lower(byte) <= 'z') || byte == '_') {
      result += byte;
    } else {
      result.append(1, '-').append(to_hex({&byte, 1}));
    }
  }
  return result;
}

const std::string& topic_for(Table& table) {
  if (const auto* topic = std::any_cast<std::string>(&table.prepared)) return *topic;
  return table.prepared.emplace<std::string>(
      concat(escaped(table.schema), ".", escaped(table.name)));
}

// The text from the start of a record's new or old row on, or nothing.
std::string_view new_row_of(const Record& record) {
  return json::Members(record.text).skip_to("new");
}

std::string_view old_row_of(const Record& record) {
  const std::string_view key = json::Members(record.text).skip_to("key");
  return key.empty() ? json::Members(record.text).skip_to("old") : key;
}

// A new row lacks a column of its key if that is stored out of line and has not changed.
bool make_key(std::string& key, const Table& table, std::string_view row,
              std::string_view earlier_row = {}) {
  key = "{";
  for (const std::string_view column : table.key) {
    const std::string_view name = column.substr(1, column.size() - 2);
    std::string_view value = json::find(row, name);
    if (value.empty()) value = json::find(earlier_row, name);
    if (value.empty()) return false;
    key.append(column).append(":").append(value).append(",");
  }
  key.back() = '}';
  return !table.key.empty();
}

// An update as a record of another action, without the members that start with those words.
std::string recast(const Record& update, std::string_view action,
                   std::initializer_list<std::string_view> left_out) {
  std::string text = concat(R"({"action":")", action, "\"");
  json::Members members(update.text);
  for (json::Member member; members.next(member);) {
    const auto matches = [&](std::string_view word) { return member.name.starts_with(word); };
    if (member.name == "action" || std::ranges::any_of(left_out, matches)) continue;
    add_item(text, member.text);
  }
  return text += '}';
}

class Keyed final : public Encoding {
 public:
  explicit Keyed(Destination& destination) : destination_(destination) {}

  void encode(const Record& record) override {
    if (record.is_row()) {
      encode_row(record);
    } else if (record.table != nullptr) {
      write_to_every_partition(record.text, *record.table);
    } else if (record.action == Action::kMessage) {
      key_ = concat(R"({"prefix":)", json::find(record.text, "prefix"), "}");
      destination_.write({record.text, "messages", key_});
    }
  }

  bool take_news_of_gap() override { return std::exchange(has_gap_, false); }
  std::string topic_of(Table& table) override { return topic_for(table); }

 private:
  void encode_row(const Record& record) {
    Table& table = *record.table;
    const std::string_view topic = topic_for(table);
    const std::string_view old_row = record.action == Action::kInsert ? "" : old_row_of(record);
    const std::string_view row = record.action == Action::kDelete ? old_row : new_row_of(record);
    const bool has_old_key = !old_row.empty() && make_key(old_key_, table, old_row);
    // A partition may have an identity of other columns than the root whose name it goes under.
    if (!old_row.empty() && !has_old_key && !table.key.empty()) report_gap(table);
    if (!make_key(key_, table, row, old_row)) {
      destination_.write({record.text, topic, std::nullopt, Event::Partition::kFirst});
    } else if (has_old_key && old_key_ != key_) {
      move_row(record);
    } else {
      destination_.write({record.text, topic, key_});
    }
  }

  void move_row(const Record& update) {
    // The values that the update left out are under the old key, in what may be another partition.
    if (!json::find(update.text, "unchanged").empty()) report_gap(*update.table);
    const std::string_view topic = topic_for(*update.table);
    const std::string removal = recast(update, "D", {"new", "changed", "unchanged", "omitted"});
    destination_.write({removal, topic, old_key_});
    const std::string insertion = recast(update, "I", {"key", "old", "changed"});
    const std::array headers{Header{"wal2json.old_key", old_key_}};
    destination_.write({insertion, topic, key_, Event::Partition::kByKey, headers});
  }

  void report_gap(Table& table) {
    write_to_every_partition(make_notice("stale", table.fields, table.oid, "key"), table);
    has_gap_ = true;
  }

  // A compacted topic refuses a message with no key, and no row has this one.
  void write_to_every_partition(std::string_view text, Table& table) {
    destination_.write({text, topic_for(table), "{}", Event::Partition::kEvery});
  }

  Destination& destination_;
  std::string key_;
  std::string old_key_;
  bool has_gap_ = false;
};

}  // namespace

std::unique_ptr<Encoding> make_keyed_encoding(Destination& destination) {
  return std::make_unique<Keyed>(destination);
}

}  // namespace wal2json::reader
