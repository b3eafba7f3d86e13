#pragma once

// What consumers hold from one topic, as the topic itself tells it: a Holding for each key.

#include "command/base/scratch_map.h"
#include "command/encodings/debezium/holding.h"
#include "command/encodings/debezium/topics.h"
#include "command/encodings/debezium/types.h"

namespace wal2json::command::debezium {

// On the last of the events that settle a key, and on each delete of a discarded row that has none.
// Its value is the discard's end in that partition.
inline constexpr std::string_view kReplacesHeader = "wal2json.replaces";

// The key's payload as the topic's first key would have it, if that is another.
inline constexpr std::string_view kFirstKeyHeader = "wal2json.first_key";

class HeldRows {
 public:
  // Where one holding is.
  struct Place {
    std::string name;  // the key's payload; or for rows with no key, a digest
    int partition = 0;

    bool has_key() const { return name.starts_with('{'); }
  };

  HeldRows(const Topic& topic, Style style) : topic_(topic), style_(style) {}

  // Takes each of the topic's events, in order within a partition. One that is not in this format
  // is an error of the kind kTable.
  void note(const Event& event, int64_t offset);

  // In place of the events that have left that key with only this row, or with none.
  void note_settled(const Place& place, const HeldRow* row);

  // Of the topic's discard.
  int64_t end_of(int partition) const { return topic_.discard.value().ends.at(partition); }

  Holding at(const Place& place) { return Holding::read(holdings_.get(key_of(place))); }

  // In some order that never changes. Without `after`, the first.
  std::optional<std::pair<Place, Holding>> next(const std::optional<Place>& after);

  // Whether that key has had a row since the discard, but in another partition. An earlier writer
  // may have placed it differently.
  bool is_live_elsewhere(const Place& place);

  // The `after` of an event that has one.
  HeldRow row_in(std::string_view key, std::string_view value);

  // The size of the largest event's value, without its schema.
  size_t largest_value() const { return largest_value_; }

  // For the schemas that HeldRow has by number.
  const std::string& schema(uint32_t number) const { return *schemas_.at(number); }

 private:
  // The start of the latest key or value, up to its payload, which the next one mostly shares.
  struct Opening {
    std::string text;
    uint32_t before = 0;  // the number of the schema; in a value, of that row's fields
    uint32_t after = 0;
  };

  void note_checked(const Event& event, int64_t offset);
  void note_keyless(const Event& event, const std::optional<HeldRow>& before,
                    const std::optional<HeldRow>& after);
  uint32_t number_of(std::string_view schema);
  HeldRow key_in(std::string_view key);
  std::string_view payload_in(std::string_view value);
  void update(const Place& place, const std::function<void(Holding&)>& change);
  static std::string key_of(const Place& place);

  const Topic& topic_;
  const Style style_;
  ScratchMap holdings_;
  std::map<std::string, uint32_t, std::less<>> numbers_;
  std::vector<const std::string*> schemas_;
  Opening key_opening_;
  Opening value_opening_;
  size_t largest_value_ = 0;
};

}  // namespace wal2json::command::debezium
