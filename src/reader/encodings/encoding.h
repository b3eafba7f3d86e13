#pragma once

// An encoding turns records into events. It knows nothing of connections, snapshots or positions.
//
// It is given each record once, in order, and the events of one record are committed together.
// After a failure the stream starts again at a commit, with a new encoding, and each table is
// described again before its rows. For a destination with topics, a T record has one table.

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "reader/destinations/destination.h"
#include "reader/records/records.h"

namespace wal2json::reader {

class Encoding {
 public:
  virtual ~Encoding() = default;
  virtual void encode(const Record& record) = 0;

  // Whether it has told consumers, at the last record, that the record's table must be copied
  // again.
  virtual bool take_news_of_gap() { return false; }

  // For a destination with topics: the one that has a table's rows, named as in Event::topic.
  virtual std::string topic_of(Table&) { return ""; }

  // The table's topic has been deleted, so a new copy has no rows to replace.
  virtual void forget_rows(const Table&) {}
};

// What an encoding may know beyond its records.
struct Context {
  std::string name;  // of the stream: Kafka's prefix, or else the slot's
  bool sends_truncates = false;
  Entries stored;        // the state that the stream starts from
  std::string database;  // it is known before the first record
  Entries changes;       // to entries of the encoding's own, which the next commit stores
};

// What the command has of a plugin's option, unless the user says otherwise.
struct Preset {
  std::string_view name;
  std::string_view value;
  std::string_view why_fixed;  // if it is not empty, the user may not say otherwise
};

// A value of --format.
struct Format {
  std::string_view name;
  int version;  // of the plugin's format that it is made from
  std::span<const Preset> presets;
  bool suits_topics;
  std::unique_ptr<Encoding> (*make_encoding)(Destination& destination, Context& context);

  // Whether consumers get the plugin's records, which can speak of several tables at once, of one
  // partition, and of a copy that was cut short.
  bool is_verbatim = true;
};

// The first is the default.
std::span<const Format> formats();

// Format 3, with a topic for each table and a key for each row.
std::unique_ptr<Encoding> make_keyed_encoding(Destination& destination);

}  // namespace wal2json::reader
