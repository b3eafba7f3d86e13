#pragma once

// What an encoding writes to: the bytes of a log, such as a pipe, files or Kafka. Its functions do
// for events what those of model/destination.h do for changes.

#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "command/base/process.h"
#include "command/model/destination.h"

namespace wal2json::command {

struct Header {
  std::string_view name;
  std::string_view value;
};

// A sink with no topics takes only the value, as a line, and skips an event that has none.
struct Event {
  enum class Partition : uint8_t { kByKey, kFirst, kEvery, kNumbered };

  std::optional<std::string_view> value;
  std::string_view topic;  // what follows the prefix and its dot, in characters that Kafka allows
  std::optional<std::string_view> key;
  Partition partition = Partition::kByKey;
  std::span<const Header> headers;
  int partition_number = 0;
};

using Offsets = std::vector<int64_t>;  // one for each of a topic's partitions

// Reads what has been written to a topic, committed or not, but nothing that was taken back.
class TopicReader {
 public:
  // The event's partition is numbered, and it lacks its topic.
  using Take = std::function<void(const Event&, int64_t offset)>;

  virtual ~TopicReader() = default;

  // Reads on for about as long as that. Gives whether it has got to the end.
  virtual bool read(Clock::time_point deadline, const Take& take) = 0;
};

class Sink {
 public:
  struct Traits {
    bool outlives_process = true;  // its state does, and what was not committed can be taken back
    bool has_topics = false;       // so it also may commit in the middle of a source transaction
    Milliseconds between_commits = Abilities().between_commits;
  };

  explicit Sink(Traits traits) : traits(traits) {}
  virtual ~Sink() = default;

  virtual Entries peek() = 0;
  virtual Entries recover() = 0;
  virtual void write(const Event& event) = 0;
  virtual void commit(const Entries& changes, bool is_last) = 0;
  virtual std::string how_to_empty() const = 0;
  virtual void request_copies(const std::set<Oid>& tables) = 0;
  virtual std::set<Oid> take_requests() = 0;

  virtual void check_for_other_writer() {}
  virtual void show_presence() {}
  virtual std::string failure() { return ""; }
  virtual bool retire() { return false; }
  virtual void note_begin(const Change&) {}
  virtual void flush() {}
  virtual bool wants_commit() const { return false; }
  virtual bool is_overdue() const { return false; }
  virtual Lsn acknowledgeable(Lsn committed) { return committed; }

  // The topics that had been written to, and that recover() found deleted, or deleted and made
  // again. They have their full names. The next commit forgets that they were lost.
  virtual std::vector<std::string> lost_topics() const { return {}; }

  // The full name for an Event::topic. It may be shortened, so there is no way back from it.
  virtual std::string name_of_topic(std::string_view topic) const { return std::string(topic); }

  // Whether the topic has, or once had, a committed event, whoever wrote it.
  virtual bool has_had_events(std::string_view) { return false; }

  // The rest of these make the topic if it is missing.
  virtual int partition_of(std::string_view /*topic*/, std::string_view /*key*/) { return 0; }

  // It keeps only each key's latest event, and refuses one with no key.
  virtual bool is_compacted(std::string_view /*topic*/) { return false; }

  // Whether the event is sure not to be too large for its topic.
  virtual bool has_room_for(const Event&) { return true; }

  // Those of the first event that the topic still has, and past the last one that was written.
  virtual Offsets starts_of(std::string_view) { return {}; }
  virtual Offsets ends_of(std::string_view) { return {}; }

  // It must not outlive the next recovery. If the topic loses what is yet to be read, the reader
  // throws an error of the kind kTable.
  virtual std::unique_ptr<TopicReader> read_back(std::string_view, const Offsets& /*from*/) {
    throw Error(Error::kTable, "the destination cannot be read back");
  }

  // Changes when a file starts, which must be readable without the earlier ones.
  virtual uint64_t file_number() const { return 0; }

  const Traits traits;
  const Checkpoint* checkpoint = nullptr;  // as the engine keeps it
  const Change* source = nullptr;          // that is being encoded, if any is
};

}  // namespace wal2json::command
