#pragma once

// Where events go. A destination stores the reader's state with them, atomically: after a crash it
// holds exactly the events that were written before its last commit, and the state of that commit.

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reader/base/process.h"

namespace wal2json::reader {

struct Header {
  std::string_view name;
  std::string_view value;
};

// A destination with no topics takes only the value, as a line, and skips an event that has none.
struct Event {
  enum class Partition : uint8_t { kByKey, kFirst, kEvery };

  std::optional<std::string_view> value;
  std::string_view topic;  // what follows the prefix and its dot, in characters that Kafka allows
  std::optional<std::string_view> key;
  Partition partition = Partition::kByKey;
  std::span<const Header> headers;
};

// The state: JSON values by name. A destination may add entries of its own. In a list of changes,
// an empty value removes the entry.
using Entries = std::map<std::string, std::string>;

class Destination {
 public:
  struct Traits {
    bool outlives_process = true;  // its state does, and what was not committed can be taken back
    bool has_topics = false;       // so it also may commit in the middle of a source transaction
  };

  explicit Destination(Traits traits) : traits(traits) {}
  virtual ~Destination() = default;

  // The state of a recent commit. Unlike recover(), it disturbs no other writer.
  virtual Entries peek() { return recover(); }

  // Discards what was written since the last commit, and gives that commit's state. It is the
  // first call, and the first after any Fault.
  virtual Entries recover() = 0;

  // The topics that had been written to, and that recover() found deleted, or deleted and made
  // again. They have their full names. The next commit forgets that they were lost.
  virtual std::vector<std::string> lost_topics() const { return {}; }

  // The full name for an Event::topic. It may be shortened, so there is no way back from it.
  virtual std::string name_of_topic(std::string_view topic) const { return std::string(topic); }

  virtual void write(const Event& event) = 0;

  // Nothing more is at hand for now.
  virtual void flush() {}

  // Whether it has a reason of its own to be committed at the next chance.
  virtual bool wants_commit() const { return false; }

  // Whether what was written may be thrown away unless it is committed soon, even if that is in the
  // middle of a source transaction. Only a destination with topics says so.
  virtual bool is_overdue() const { return false; }

  // With `is_last`, nothing may follow for long, so nothing is to be kept out of users' sight.
  virtual void commit(const Entries& changes, bool is_last) = 0;

  // How much of what was committed the server may forget. It is called after each commit.
  virtual Lsn acknowledgeable(Lsn committed) { return committed; }

  // Changes when a file starts, which must be readable without the earlier ones.
  virtual uint64_t file_number() const { return 0; }

  // What a user does to have it empty again, as a clause of a sentence.
  virtual std::string how_to_empty() const = 0;

  const Traits traits;
};

struct DiskFull : Fault {
  explicit DiskFull(const std::string& message) : Fault(kPassing, message) {}
};

struct DirectorySettings {
  std::string path;
  bool compress = false;
  uint64_t file_size = uint64_t{128} << 20;
  Milliseconds file_age = 10s;
};

struct KafkaSettings {
  std::string brokers;
  std::string prefix;
  std::vector<std::pair<std::string, std::string>> properties;
  bool allows_compaction = false;  // each key's latest event is all that the format needs
};

std::unique_ptr<Destination> open_stdout();
std::unique_ptr<Destination> open_directory(const DirectorySettings& settings);
std::unique_ptr<Destination> open_kafka(const KafkaSettings& settings);

inline void apply_changes(Entries& entries, const Entries& changes) {
  for (const auto& [name, value] : changes) {
    if (value.empty()) {
      entries.erase(name);
    } else {
      entries[name] = value;
    }
  }
}

}  // namespace wal2json::reader
