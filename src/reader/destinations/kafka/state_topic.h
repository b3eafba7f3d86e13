#pragma once

// The state is a compacted topic with a key for each entry.

#include "reader/destinations/kafka/admin.h"

namespace wal2json::reader::kafka {

class StateTopic {
 public:
  StateTopic(const KafkaSettings& settings, Admin& admin);

  bool exists();
  void create_if_missing();

  // Throws if the state would expire under them.
  TopicSettings checked_settings();

  // The latest committed value of each key.
  Entries read() const;

  const std::string name;

 private:
  const KafkaSettings& settings_;
  Admin& admin_;
};

}  // namespace wal2json::reader::kafka
