#pragma once

// An encoding turns changes into a log's events. It knows nothing of connections or positions.
//
// It is given each change once, in order, and the events of one change are committed together.
// After an error the stream starts again at a commit, with a new encoding, and each table's schema
// comes again before its rows.

#include <memory>
#include <string>

#include "command/encodings/sink.h"

namespace wal2json::command {

class Encoding {
 public:
  virtual ~Encoding() = default;
  virtual Destination::Written encode(const Change& change) = 0;

  // These are as in Destination.
  virtual std::optional<Error> refusal_of_copy(const Table&) { return std::nullopt; }
  virtual bool prepare_copy(const Table&, bool /*has_begun*/) { return true; }
  virtual bool has_work() const { return false; }
  virtual void work() {}
  virtual std::vector<Finding> take_findings() { return {}; }
  virtual void flush() {}

  // For a sink with topics: the one that has a table's rows, named as in Event::topic.
  virtual std::string topic_of(Table&) { return ""; }
};

// What an encoding may know beyond its changes.
struct Context {
  std::string name;  // of the stream: Kafka's prefix, or else the slot's
  std::string database;
  bool sends_truncates = false;  // they were asked for
  bool takes_snapshots = false;
  bool is_slot_new = false;  // this process has made it
  Entries stored;   // the checkpoint that the stream starts from, while the encoding is made
  Entries changes;  // to entries of the encoding's own, which the next commit stores
};

}  // namespace wal2json::command
