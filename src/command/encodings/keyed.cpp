// Format 3 for a sink with topics. Each partition can be applied without the others: it has
// every change of its own keys, in order, and every record that is about the whole table.

#include <array>

#include "command/base/json.h"
#include "command/encodings/verbatim.h"

namespace wal2json::command {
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
      fmt::format("{}.{}", escaped(table.name.schema), escaped(table.name.table)));
}

// A new row lacks a column of its key if that is stored out of line and has not changed.
bool make_key(std::string& key, const TableSchema& schema, RowText row,
              RowText earlier_row = RowText()) {
  key = "{";
  for (const size_t index : schema.key) {
    const Column& column = schema.columns[index];
    std::string_view value = row.value_of(column);
    if (value.empty()) value = earlier_row.value_of(column);
    if (value.empty()) return false;
    key.append("\"").append(column.json_name).append("\":").append(value).append(",");
  }
  key.back() = '}';
  return !schema.key.empty();
}

class Keyed final : public Encoding {
 public:
  explicit Keyed(Sink& sink) : sink_(sink) {}

  Destination::Written encode(const Change& change) override {
    written_ = Destination::Written::kAll;
    if (change.is_row()) {
      encode_row(change);
    } else if (change.table != nullptr) {
      write_to_every_partition(change.line, *change.table);
    } else if (change.kind == Change::Kind::kMessage) {
      key_ = fmt::format(R"({{"prefix":{}}})", change.json_prefix());
      sink_.write({change.line, "messages", key_});
    }
    return written_;
  }

  std::string topic_of(Table& table) override { return topic_for(table); }

 private:
  void encode_row(const Change& change) {
    Table& table = *change.table;
    const std::string_view topic = topic_for(table);
    const RowText old_row = change.old_row();
    const RowText row = change.kind == Change::Kind::kDelete ? old_row : change.new_row();
    const bool has_old_key = old_row.exists() && make_key(old_key_, table.schema, old_row);
    // A partition may have an identity of other columns than the root whose name it goes under.
    if (old_row.exists() && !has_old_key && !table.schema.key.empty()) report_stale(table);
    if (!make_key(key_, table.schema, row, old_row)) {
      sink_.write({change.line, topic, std::nullopt, Event::Partition::kFirst});
    } else if (has_old_key && old_key_ != key_) {
      move_row(change);
    } else {
      sink_.write({change.line, topic, key_});
    }
  }

  void move_row(const Change& update) {
    // The values that the update left out are under the old key, in what may be another partition.
    if (update.has_unchanged_cells()) report_stale(*update.table);
    const std::string_view topic = topic_for(*update.table);
    const std::string removal = as_delete(update);
    sink_.write({removal, topic, old_key_});
    const std::string insertion = as_insert(update);
    const std::array headers{Header{"wal2json.old_key", old_key_}};
    sink_.write({insertion, topic, key_, Event::Partition::kByKey, headers});
  }

  void report_stale(Table& table) {
    write_to_every_partition(
        notice_line(Change::Kind::kStale, table.json_name, table.schema.oid, "key"), table);
    written_ = Destination::Written::kTableIsStale;
  }

  // A compacted topic refuses a message with no key, and no row has this one.
  void write_to_every_partition(std::string_view text, Table& table) {
    sink_.write({text, topic_for(table), "{}", Event::Partition::kEvery});
  }

  Sink& sink_;
  std::string key_;
  std::string old_key_;
  Destination::Written written_{};  // of the change that is being encoded
};

}  // namespace

std::unique_ptr<Encoding> make_keyed_encoding(Sink& sink) {
  return std::make_unique<Keyed>(sink);
}

}  // namespace wal2json::command
