#pragma once

// The topics that events go to: their names, what the state says of each, and whether the cluster
// still agrees. It lasts from one recovery to the next.

#include "command/destinations/log/kafka/marks.h"

namespace wal2json::command::kafka {

struct Topic {
  // A key must never move to another partition, or its later changes could be read before its
  // earlier ones. So this is stored, and keys go by it whatever the broker says.
  int partitions = -1;

  bool has_records = false;  // which were committed
  std::optional<Mark> mark;  // the first release stored none

  // The rest is not stored. It is as the cluster last reported.
  int found_partitions = 0;
  TopicSettings settings;
  bool is_open = false;
};

class Topics {
 public:
  // `how_to_empty` is for hints.
  Topics(const KafkaSettings& settings, Admin& admin, const Entries& state,
         std::string how_to_empty);

  // `ending` is what follows the prefix and its dot.
  std::string name_of(std::string_view ending) const;

  // The same, and no other ending will get that name or one that Kafka confuses with it.
  std::string reserve_name(std::string_view ending);

  const Topic& at(const std::string& name) const { return topics_.at(name); }

  // Gives the topics that have lost their records, and takes them to be empty from then on. Throws
  // if one of the others has become unfit.
  std::vector<std::string> survey();

  // Creates those that are missing, and throws if one is unfit.
  void open(const std::vector<std::string>& names);

  void note_first_write(const std::string& name, int partition);
  bool has_topics_to_mark() const { return !to_mark_.empty(); }

  // The changes to the state, for a commit all of whose records have been delivered.
  Entries take_changes();

 private:
  std::set<std::string> find_lost(const PartitionCounts& existing);
  std::set<std::string> find_empty_or_mark(const std::vector<std::string>& names);
  void read_settings(const std::vector<std::string>& names);
  bool needs_one_partition(const std::string& name) const;
  void check_partitions(const std::string& name) const;

  const KafkaSettings& settings_;
  Admin& admin_;
  std::string how_to_empty_;
  std::map<std::string, Topic> topics_;
  std::vector<Place> to_mark_;
  std::set<std::string> changed_;
};

}  // namespace wal2json::command::kafka
