#pragma once

// Reading topics. It takes no consumer group, so it needs no rights to one and leaves none behind.

#include "command/destinations/log/kafka/client.h"

namespace wal2json::command::kafka {

using Message = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;

class Consumer : public Client {
 public:
  enum class Sees : uint8_t { kCommitted, kAll };

  Consumer(const KafkaSettings& settings, Sees sees);
};

// One partition that is being fetched, from an offset on.
class Fetch {
 public:
  Fetch(const Consumer& consumer, const std::string& topic, int partition, int64_t offset);
  ~Fetch();
  Fetch(const Fetch&) = delete;
  Fetch& operator=(const Fetch&) = delete;

  // A record, or the partition's end. Null if nothing comes that soon. An offset that the
  // partition no longer has is an error of the kind kTable.
  Message next(Milliseconds timeout);

 private:
  void wake_fetcher();

  const Consumer& consumer_;
  TopicHandle topic_;
  int partition_;
  bool is_flowing_ = false;
  Milliseconds silence_ = 0ms;
};

// Gives a topic's writer its events back. It takes one partition at a time, which bounds memory.
//
// A consumer of committed records cannot get past the writer's open transaction. But what the
// writer has sent since its last abort counts, committed or not, so that part is read by one that
// sees all.
class WrittenEvents final : public TopicReader {
 public:
  struct Extent {
    int64_t end = 0;
    std::optional<int64_t> first_own;  // since the last abort
  };

  struct Consumers {
    explicit Consumers(const KafkaSettings& settings)
        : committed(settings, Consumer::Sees::kCommitted), all(settings, Consumer::Sees::kAll) {}

    Consumer committed;
    Consumer all;
  };

  // `measure` gives each partition's extent, once all that was sent has been delivered.
  WrittenEvents(const Consumers& consumers, std::string topic, Offsets from,
                std::function<std::vector<Extent>()> measure);

  bool read(Clock::time_point deadline, const Take& take) override;

 private:
  bool start_fetch();
  void take_message(rd_kafka_message_t& message, const Take& take);
  int64_t records_left() const;

  const Consumers& consumers_;
  const std::string topic_;
  const std::function<std::vector<Extent>()> measure_;
  Offsets next_;
  std::vector<Extent> extents_;

  std::optional<Fetch> fetch_;
  size_t partition_ = 0;
  int64_t fetch_end_ = 0;
};

}  // namespace wal2json::command::kafka
