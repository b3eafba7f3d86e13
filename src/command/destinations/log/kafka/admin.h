#pragma once

// Asking the cluster about topics, and creating them. Each call is about many topics at once, since
// a database can have thousands of tables. It either succeeds or throws an Error.

#include <map>
#include <vector>

#include "command/destinations/log/kafka/client.h"

namespace wal2json::command::kafka {

using PartitionCounts = std::map<std::string, int>;  // by topic
using Place = std::pair<std::string, int>;           // a topic and a partition

// They are unknown if this user lacks the right to read them.
struct TopicSettings {
  std::optional<std::string> cleanup_policy;
  std::optional<size_t> largest_batch;

  bool is_compacted() const {
    return cleanup_policy && cleanup_policy->find("compact") != std::string::npos;
  }
};

class Admin : private Client {
 public:
  explicit Admin(const KafkaSettings& settings);

  // All that this user may see.
  PartitionCounts list_topics();

  // A topic that this user may not see is hidden, whether or not it exists.
  enum class Presence : uint8_t { kPresent, kMissing, kHidden };
  Presence presence_of(const std::string& topic);

  // With -1 partitions, the broker chooses how many. Gives the list of topics once it has them all.
  PartitionCounts create_missing(const PartitionCounts& topics, const Entries& configuration);

  std::map<std::string, TopicSettings> settings_of(const std::vector<std::string>& topics);

  // The first offset at or after each time, in milliseconds, or -1 if there is none. The time
  // RD_KAFKA_OFFSET_END gives the partition's end. One that is gone or has no leader is left out.
  std::map<Place, int64_t> offsets_at(const std::map<Place, int64_t>& times);

  // The same for each partition of a topic, all of which must answer.
  Offsets offsets_of(const std::string& topic, int partitions, int64_t time);

  // Of a topic with one partition.
  int64_t end_of(const std::string& topic) {
    return offsets_at({{{topic, 0}, RD_KAFKA_OFFSET_END}})[{topic, 0}];
  }

 private:
  using Answer = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;

  Metadata ask_for_metadata(rd_kafka_topic_t* only_topic);
  void create(const PartitionCounts& topics, const Entries& configuration);
  Answer describe(const std::vector<std::string>& topics);
  TopicSettings settings_in(const rd_kafka_ConfigResource_t* topic);
  template <typename Request>
  Answer ask(std::string_view task, Request request);
  void pause_or_fail(std::string_view task, Clock::time_point deadline, Code code);

  std::string brokers_;
  bool has_had_contact_ = false;
  bool has_warned_of_rights_ = false;
};

}  // namespace wal2json::command::kafka
