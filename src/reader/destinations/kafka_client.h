#pragma once

// librdkafka, as calls that either succeed or throw a Fault. None of them waits for ever, and each
// gives up soon after the user has asked the program to stop.

#include <librdkafka/rdkafka.h>

#include <optional>
#include <string>

#include "reader/base/owned.h"
#include "reader/base/process.h"
#include "reader/destinations/destination.h"

namespace wal2json::reader {

using TopicHandle = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;

// Throws if librdkafka does not accept the settings.
void check_kafka_settings(const KafkaSettings& settings);

// The latest committed value of each key in a topic's first partition.
Entries read_compacted_topic(const KafkaSettings& settings, const std::string& topic,
                             bool may_be_missing);

// A transactional producer. Making one fences every earlier one with the same prefix, and settles
// its last transaction. After a Fault it is of no more use.
class Producer {
 public:
  explicit Producer(const KafkaSettings& settings);
  ~Producer();
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  // Does nothing if the topic exists. With -1 partitions, the broker chooses how many.
  void create_topic(const std::string& name, int partitions, const Entries& configuration = {});
  TopicHandle open_topic(const std::string& name);
  int count_partitions(const TopicHandle& topic);

  // Starts a transaction if none is open.
  void send(const TopicHandle& topic, int partition, const Event& event);
  void commit();
  void abort();

  bool has_failed() const { return has_failed_; }

 private:
  static void on_delivery(rd_kafka_t*, const rd_kafka_message_t* message, void* producer);

  template <typename Call>
  void retry(std::string_view task, Milliseconds patience, Call call);
  void await_first_message(const TopicHandle& topic, int partition);
  void keep_waiting(std::string_view task, Clock::time_point deadline);
  [[noreturn]] void fail(std::string_view task, rd_kafka_resp_err_t code, std::string_view reason);

  Owned<rd_kafka_t, rd_kafka_destroy> client_;
  Milliseconds transaction_timeout_{};
  std::optional<Clock::time_point> transaction_start_;
  std::optional<Clock::time_point> stop_seen_;
  bool has_failed_ = false;

  // Each partition that has been written to, with the number of flushes before its first message.
  std::map<std::pair<const rd_kafka_topic_t*, int>, uint64_t> first_written_;
  uint64_t flushes_ = 0;

  // The broker refuses a whole batch, in which the largest message is the one to blame.
  std::optional<Fault> too_large_;
  size_t too_large_size_ = 0;
};

}  // namespace wal2json::reader
