#pragma once

// The state is a compacted topic with a key for each entry.

#include "command/destinations/log/kafka/admin.h"

namespace wal2json::command::kafka {

// The latest committed value of each key, in a topic that has one partition.
Entries read_entries(const KafkaSettings& settings, const std::string& name);

class StateTopic {
 public:
  StateTopic(const KafkaSettings& settings, Admin& admin);

  bool exists();
  void create_if_missing();

  // Throws if the state would expire under them.
  TopicSettings checked_settings();

  Entries read() const { return read_entries(settings_, name); }

  // Watches it for up to that long.
  bool grows_within(Milliseconds time);

  const std::string name;

 private:
  const KafkaSettings& settings_;
  Admin& admin_;
};

}  // namespace wal2json::command::kafka
