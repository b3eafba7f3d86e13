#pragma once

// Requests to copy a table again are a compacted topic, with a key for each table's OID. They have
// a topic of their own so that its end, which is cheap to ask for, moves only when there is news.

#include <set>

#include "command/destinations/log/kafka/admin.h"

namespace wal2json::command::kafka {

class RequestTopic {
 public:
  RequestTopic(const KafkaSettings& settings, Admin& admin);

  // It takes no transactional id, so it fences nobody.
  void add(const std::set<Oid>& tables);

  // The requests that are there, or none if the topic has not changed since the last call.
  std::set<Oid> read_if_changed();

  // Has the next read give them all.
  void rewind() { seen_end_ = 0; }

  const std::string name;

 private:
  const KafkaSettings& settings_;
  Admin& admin_;
  int64_t seen_end_ = 0;
};

}  // namespace wal2json::command::kafka
